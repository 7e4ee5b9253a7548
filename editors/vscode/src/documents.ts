import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Place } from "./protocol";

const PROJECT_MARKER = "kernels/DEVICES.toml";
/** The engine names its registries in capitals. One that lies outside any project is checked alone. */
const LONE_REGISTRY = /^[A-Z_]+\.toml$/;

/**
 * By place, not by kind: the server is silent on a file that it has no format for.
 * Not by language either, because VS Code has a TOML language only when an extension adds one.
 */
export const SELECTOR = [
  "**/kernels/**/*.{toml,json,md}",
  "**/docs/kernel-perf/**/*.toml",
  "**/circuit-ls.toml",
  "**/[A-Z][A-Z]*.toml",
].map((pattern) => ({ scheme: "file", pattern }));

/** Whether the document is a reason to run the server. Other repositories have a kernels folder too. */
export function isServed(document: vscode.TextDocument): boolean {
  const file = document.uri.fsPath;
  return vscode.languages.match(SELECTOR, document) > 0 && (LONE_REGISTRY.test(path.basename(file)) || isInProject(file));
}

function isInProject(file: string): boolean {
  const folder = path.dirname(file);
  return folder !== file && (isProject(folder) || isInProject(folder));
}

function isProject(folder: string): boolean {
  return existsSync(path.join(folder, PROJECT_MARKER));
}

/** The served file that the user is most likely to mean. */
export function servedFileInView(): vscode.Uri | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor && isServed(editor.document))?.document.uri;
}

/** The workspace folders that are the root of a project. */
export function projectFolders(): vscode.WorkspaceFolder[] {
  return (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => isProject(uri.fsPath));
}

/** One spelling for each URI, for use as a key. */
export function canonical(uri: string): string {
  return vscode.Uri.parse(uri).toString();
}

/** Opens a place in a column other than `keptColumn`, so that a report there stays in view. */
export async function reveal({ uri, range }: Place, keptColumn?: vscode.ViewColumn): Promise<void> {
  const selection = new vscode.Range(range.start.line, range.start.character, range.end.line, range.end.character);
  const otherGroup = vscode.window.tabGroups.all.find((group) => group.viewColumn !== keptColumn);
  const viewColumn = keptColumn && (otherGroup?.viewColumn ?? vscode.ViewColumn.Beside);
  await vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection, viewColumn });
}
