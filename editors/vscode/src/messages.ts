// What the extension and the preview's page say to each other.

import type { Place, Workload } from "./protocol";

/** Text, or a link to a place in a file. */
export type Piece = string | { text: string; place: Place };

/** What the banner says beside a report, or in place of one. */
export interface Notice {
  title: string;
  lines: Piece[][];
  offersPicker: boolean;
}

export type ToPage =
  | { type: "workload"; workload: Workload }
  | { type: "planning" }
  | { type: "outdated" }
  | { type: "report"; root: string; subject: string; html: string; notice?: Notice }
  | { type: "failure"; root: string; notice: Notice };

export type FromPage =
  | { type: "loaded" }
  | { type: "refresh"; workload: Workload }
  | { type: "chooseTarget" }
  | { type: "reveal"; place: Place }
  | { type: "definition"; kind: string; name: string }
  | { type: "draftRule"; site: string };

/** Kept by the editor, to bring the panel back after a reload. */
export interface PageState {
  root?: string;
}
