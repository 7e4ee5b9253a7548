import * as vscode from "vscode";
import type { PageState } from "./messages";
import { loadPage } from "./page";
import { Preview } from "./preview";
import type { Server } from "./server";
import type { Choices } from "./targets";

export const PREVIEW_VIEW = "circuit.preview";

/** The open previews, at most one for each project. */
export class Previews implements vscode.WebviewPanelSerializer<PageState | undefined> {
  private readonly byRoot = new Map<string, Preview>();
  private readonly focused = new vscode.EventEmitter<void>();

  readonly onDidFocus = this.focused.event;

  constructor(
    private readonly extension: vscode.Uri,
    private readonly server: Server,
    private readonly choices: Choices,
    private readonly memory: vscode.Memento,
  ) {
    server.onDidChangeProject((root) => this.byRoot.get(root)?.projectChanged());
    server.onDidStart(() => this.byRoot.forEach((preview) => void preview.refresh()));
    choices.onDidChoose((root) => void this.byRoot.get(root)?.refresh());
  }

  get activeRoot(): string | undefined {
    return [...this.byRoot.values()].find(({ panel }) => panel.active)?.root;
  }

  catchUp(): void {
    this.byRoot.forEach((preview) => preview.catchUp());
  }

  open(root: string): void {
    const preview = this.byRoot.get(root);
    if (preview) {
      preview.panel.reveal(undefined, true);
      void preview.refresh();
      return;
    }
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    this.adopt(root, vscode.window.createWebviewPanel(PREVIEW_VIEW, "Report", beside, options));
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: PageState | undefined): Promise<void> {
    if (state?.root && !this.byRoot.has(state.root)) {
      this.adopt(state.root, panel);
    } else {
      panel.dispose();
    }
    return Promise.resolve();
  }

  private adopt(root: string, panel: vscode.WebviewPanel): void {
    this.byRoot.set(root, new Preview(root, panel, this.server, this.choices, this.memory));
    panel.onDidDispose(() => this.byRoot.delete(root));
    panel.onDidChangeViewState(() => {
      if (panel.active) {
        this.focused.fire();
      }
    });
    loadPage(panel.webview, this.extension);
  }
}
