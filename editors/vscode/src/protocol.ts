// The server's commands and notifications, as docs/protocol.md gives them. An older server lacks the optional fields.

interface Position {
  line: number;
  character: number;
}

export interface Place {
  uri: string;
  range: { start: Position; end: Position };
}

export interface Target {
  checkpoint?: string | null;
  hardware?: string | null;
}

export interface Workload {
  concurrency?: number;
  /** In tokens, such as "16k". */
  context?: string;
}

export interface Options extends Target, Workload {
  uri?: string;
  base?: string;
  show?: boolean;
  html?: boolean;
  remembered?: boolean;
}

export interface Page {
  ok: boolean;
  root: string;
  markdown: string;
  failure?: string | null;
  problems: (Place & { message: string })[];
  places?: (Place & { text: string })[];
  links?: (Place & { kind: string; name: string })[];
}

export interface Report extends Page, Target {
  html?: string | null;
  concurrency?: number | null;
  gaps?: { site: string; op: string }[];
  missing?: Target;
}

export interface Targets extends Target {
  root: string;
  checkpoints: string[];
  devices: string[];
  draftable?: string[];
  modelTitle?: string | null;
  missing?: Target;
}

export interface Draft {
  location: Place;
  notes: string[];
}

export interface KernelChoice {
  kernel: string;
  family: string;
  runsOp: boolean;
}

export interface Commands {
  "circuit.report": { argument: Options; result: Report };
  "circuit.targets": { argument: Options; result: Targets };
  "circuit.select": { argument: Options; result: Targets };
  "circuit.impact": { argument: Options; result: Page };
  "circuit.locate": { argument: Options & { kind: string; name: string }; result: Place | null };
  "circuit.kernels": { argument: Options & { op?: string }; result: KernelChoice[] };
  "circuit.draftRule": { argument: Options & { site: string; kernel: string; apply: true }; result: Draft };
  "circuit.draftRecipe": { argument: Options & { apply: true }; result: Draft };
}

export const PROJECT_CHANGED = "circuit/projectChanged";
