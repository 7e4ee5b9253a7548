// The server's commands and notifications, as docs/protocol.md gives them.

import type { Location } from "vscode-languageclient";

export interface Target {
  checkpoint?: string | null;
  hardware?: string | null;
}

export interface Options extends Target {
  uri?: string;
  base?: string;
  show?: boolean;
  html?: boolean;
}

export interface Problem extends Location {
  code: string;
  message: string;
}

export interface Report extends Target {
  ok: boolean;
  markdown: string;
  problems: Problem[];
  html?: string | null;
}

export interface Targets extends Target {
  root: string;
  checkpoints: string[];
  devices: string[];
}

export interface Commands {
  "circuit.report": { argument: Options; result: Report };
  "circuit.targets": { argument: Options; result: Targets };
  "circuit.select": { argument: Options; result: Targets };
  "circuit.impact": { argument: Options; result: { markdown: string } };
  "circuit.locate": { argument: Options & { kind: string; name: string }; result: Location | null };
}

export const PROJECT_CHANGED = "circuit/projectChanged";
