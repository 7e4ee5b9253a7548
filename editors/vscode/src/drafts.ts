// Asks what only the author knows, and has the server insert a draft as an unsaved edit.

import * as vscode from "vscode";
import { reveal } from "./documents";
import { withKernel } from "./kernel-picker";
import type { Draft, Report, Targets } from "./protocol";
import type { Server } from "./server";
import { withoutIcons } from "./targets";
import { withoutLinks } from "./wording";

/** Drafts a rule for a site of the report that is shown. */
export async function draftRule(server: Server, report: Report, site: string, keptColumn?: vscode.ViewColumn): Promise<void> {
  const { root: uri, checkpoint, hardware, concurrency } = report;
  const op = report.gaps?.find((gap) => gap.site === site)?.op;
  // A server of the user's own may be too old to list kernels, and the box still takes a typed one.
  const known = await server.execute("circuit.kernels", { uri, hardware, op }).catch(() => []);
  const draft = await withKernel(`Draft a Rule for ${withoutIcons(site)}`, known, (kernel) =>
    server.execute("circuit.draftRule", { uri, checkpoint, hardware, concurrency: concurrency ?? undefined, site, kernel, apply: true }),
  );
  if (draft) {
    await show(draft, keptColumn);
  }
}

export async function draftRecipe(server: Server, project: Targets): Promise<void> {
  const checkpoint = await pickCheckpoint(project.draftable ?? []);
  if (checkpoint) {
    await show(await server.execute("circuit.draftRecipe", { uri: project.root, checkpoint, apply: true }));
  }
}

async function show({ location, notes }: Draft, keptColumn?: vscode.ViewColumn): Promise<void> {
  for (const note of notes) {
    void vscode.window.showInformationMessage(withoutLinks(note));
  }
  await reveal(location, keptColumn);
}

async function pickCheckpoint(ids: string[]): Promise<string | undefined> {
  const title = "Draft a Recipe";
  const items = [...ids.map((id) => ({ id, label: withoutIcons(id) })), { id: "", label: "Another config.json..." }];
  const picked = await vscode.window.showQuickPick(items, { title, placeHolder: "Choose a checkpoint that has no recipe" });
  if (picked?.id === "") {
    return (await vscode.window.showOpenDialog({ title, filters: { "config.json": ["json"] } }))?.[0]?.fsPath;
  }
  return picked?.id;
}
