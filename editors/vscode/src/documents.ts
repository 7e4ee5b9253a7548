import * as vscode from "vscode";

/** By name, because VS Code has a TOML language only when an extension adds one. */
export const SELECTOR = [
  "**/{DEVICES,FUSIONS,KERNEL_FAMILIES,HARDWARE,circuit-ls}.toml",
  "**/kernels/circuits/**/*.{toml,json}",
].map((pattern) => ({ scheme: "file", pattern }));

export function isServed(document: vscode.TextDocument): boolean {
  return vscode.languages.match(SELECTOR, document) > 0;
}

/** The served file that the user is most likely to mean. */
export function servedFileInView(): vscode.Uri | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor && isServed(editor.document))?.document.uri;
}

/** The workspace folders that are the root of a project. */
export async function projectFolders(): Promise<vscode.WorkspaceFolder[]> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const registries = await Promise.allSettled(
    folders.map(async ({ uri }) => vscode.workspace.fs.stat(vscode.Uri.joinPath(uri, "kernels", "DEVICES.toml"))),
  );
  return folders.filter((_, index) => registries[index]?.status === "fulfilled");
}

/** One spelling for each URI, for use as a key. */
export function canonical(uri: string): string {
  return vscode.Uri.parse(uri).toString();
}
