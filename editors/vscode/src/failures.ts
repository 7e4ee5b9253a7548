import * as vscode from "vscode";
import { InstallError } from "./installer";
import { log } from "./log";
import { isCancellation, NotFoundError, NotInstalledError, StartError } from "./server";
import { messageOf, withoutLinks } from "./wording";

type Remedies = Record<string, [command: string, ...commandArguments: string[]]>;

const SHOW_LOG: Remedies = { "Show Log": ["circuit.showLog"] };
const OPEN_SETTINGS: Remedies = { "Open Settings": ["workbench.action.openSettings", "circuit.serverPath"] };

/** Runs `action`, and turns its failure into a message that offers a way forward. */
export async function reportingFailure(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (!isCancellation(error)) {
      log.error(messageOf(error));
      void offer(error);
    }
  }
}

function remediesFor(error: unknown): Remedies {
  if (error instanceof NotFoundError) {
    return { Install: ["circuit.installServer"], ...OPEN_SETTINGS };
  }
  if (error instanceof InstallError) {
    return { "Try Again": ["circuit.installServer"], ...SHOW_LOG };
  }
  return error instanceof StartError ? { "Try Again": ["circuit.restartServer"], ...OPEN_SETTINGS, ...SHOW_LOG } : SHOW_LOG;
}

async function offer(error: unknown): Promise<void> {
  const remedies = remediesFor(error);
  const show = error instanceof NotInstalledError ? vscode.window.showInformationMessage : vscode.window.showErrorMessage;
  const picked = await show(withoutLinks(messageOf(error)), ...Object.keys(remedies));
  const remedy = picked && remedies[picked];
  if (remedy) {
    await vscode.commands.executeCommand(...remedy);
  }
}
