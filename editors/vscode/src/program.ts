// Finds the server's program. Nothing inside a workspace runs until the workspace is trusted.

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const NAME = "circuit-ls";
const WINDOWS = process.platform === "win32";

export function findProgram(): string {
  const setting = vscode.workspace.getConfiguration("circuit").get("serverPath", "").trim();
  const found = (setting ? configuredPlaces(setting) : usualPlaces()).flatMap(withSuffixes).find(isProgram);
  if (found) {
    return found;
  }
  if (setting) {
    throw new Error(`The setting circuit.serverPath is "${setting}", and no program is there.`);
  }
  const untrusted = vscode.workspace.isTrusted ? "" : " The workspace's .venv is searched once you trust the workspace.";
  throw new Error(
    `${NAME} was not found. Install it with "editors/vscode/install" or "pipx install ." in its repository, ` +
      `or set circuit.serverPath.${untrusted}`,
  );
}

function configuredPlaces(setting: string): string[] {
  const expanded = setting.replace(/^~(?=[\\/])/, homedir).replace(/^\$\{workspaceFolder\}/, ".");
  if (path.isAbsolute(expanded)) {
    return [expanded];
  }
  const folders = path.basename(expanded) === expanded ? searchPath() : trustedFolders();
  return folders.map((folder) => path.join(folder, expanded));
}

function usualPlaces(): string[] {
  const environments = trustedFolders().flatMap((folder) =>
    [".venv", "venv"].map((name) => path.join(folder, name, WINDOWS ? "Scripts" : "bin")),
  );
  // pipx installs here, and an editor started from the desktop often lacks it on PATH.
  const userPrograms = path.join(homedir(), ".local", "bin");
  return [...searchPath(), ...environments, userPrograms].map((folder) => path.join(folder, NAME));
}

function searchPath(): string[] {
  // A relative entry could resolve inside an untrusted workspace.
  return (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
}

function trustedFolders(): string[] {
  return vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath) : [];
}

function withSuffixes(file: string): string[] {
  return WINDOWS ? [`${file}.exe`, file] : [file];
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
