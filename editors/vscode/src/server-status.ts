import * as vscode from "vscode";
import type { Server } from "./server";

/** Says in the status bar when the server is off, since a file without diagnostics would otherwise look correct. */
export function showWhileOff(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("circuit.off", vscode.StatusBarAlignment.Right, 100);
  item.name = "Circuit Server";
  item.text = "$(circle-slash) Circuit: server off";
  item.tooltip = "The registries are not being checked. Click to start or install circuit-ls.";
  item.command = "circuit.restartServer";
  return vscode.Disposable.from(
    item,
    server.onDidStop(() => item.show()),
    server.onDidStart(() => item.hide()),
  );
}
