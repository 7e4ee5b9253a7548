// What the extension and the preview's page say to each other.

export interface Failure {
  /** Why there is no report, when no problem has a place. */
  reason: string;
  problems: { place: string; message: string }[];
}

export type ToPage =
  | { type: "planning" }
  | { type: "outdated" }
  | { type: "report"; root: string; target: string; html: string }
  | { type: "failure"; root: string; failure: Failure };

export type FromPage =
  | { type: "ready" }
  | { type: "refresh" }
  | { type: "problem"; index: number }
  | { type: "definition"; kind: string; name: string };

/** Kept by the editor, to bring the panel back after a reload. */
export interface PageState {
  root: string;
}
