import * as vscode from "vscode";
import type { Options } from "./protocol";
import type { Server } from "./server";

export const IMPACT_SCHEME = "circuit-impact";
const DOCUMENT = vscode.Uri.from({ scheme: IMPACT_SCHEME, path: "/Impact.md" });

/** What the edits do to the plans, as a read-only Markdown document. */
export class Impact implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private markdown = "Run **Circuit: Show Impact of Edits** to fill this page.";
  private lastBase = "HEAD";

  readonly onDidChange = this.changed.event;

  constructor(private readonly server: Server) {}

  provideTextDocumentContent(): string {
    return this.markdown;
  }

  async show(options: Options): Promise<void> {
    const title = `Comparing the plans with ${options.base ?? "HEAD"}`;
    const { markdown } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title, cancellable: true },
      (_, token) => this.server.execute("circuit.impact", { ...options, show: false }, token),
    );
    this.markdown = markdown;
    this.changed.fire(DOCUMENT);
    await vscode.commands.executeCommand("markdown.showPreviewToSide", DOCUMENT);
  }

  async showSinceRevision(uri: string | undefined): Promise<void> {
    const prompt = "The branch, tag or commit to compare with";
    const base = (await vscode.window.showInputBox({ title: "Show Impact", prompt, value: this.lastBase }))?.trim();
    if (base) {
      this.lastBase = base;
      await this.show({ uri, base });
    }
  }
}
