import * as vscode from "vscode";
import { log } from "./log";
import { isCancellation, messageOf, StartError } from "./server";

type Remedies = Record<string, [command: string, ...commandArguments: string[]]>;

const SHOW_LOG: Remedies = { "Show Log": ["circuit.showLog"] };
const START_REMEDIES: Remedies = {
  "Try Again": ["circuit.restartServer"],
  "Open Settings": ["workbench.action.openSettings", "circuit.serverPath"],
  ...SHOW_LOG,
};

/** Runs `action`, and turns its failure into a message that offers a way forward. */
export async function reportingFailure(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (!isCancellation(error)) {
      log.error(messageOf(error));
      void offer(messageOf(error), error instanceof StartError ? START_REMEDIES : SHOW_LOG);
    }
  }
}

async function offer(message: string, remedies: Remedies): Promise<void> {
  // A message may quote a registry, and notifications run `[text](command:...)` links.
  const inert = message.replaceAll("](", "] (");
  const picked = await vscode.window.showErrorMessage(inert, ...Object.keys(remedies));
  const remedy = picked && remedies[picked];
  if (remedy) {
    await vscode.commands.executeCommand(...remedy);
  }
}
