import * as vscode from "vscode";
import type { Location } from "vscode-languageclient";
import { reportingFailure } from "./failures";
import type { Failure, FromPage, ToPage } from "./messages";
import type { Problem, Report } from "./protocol";
import { isCancellation, messageOf, type Server } from "./server";
import type { Choices } from "./targets";

const TYPING_PAUSE_MS = 150;

/** One project's report, in a panel. */
export class Preview {
  private planning?: vscode.CancellationTokenSource;
  private pause?: NodeJS.Timeout;
  private refreshWhenVisible = false;
  private closed = false;
  private problems: Problem[] = [];
  private shownHardware?: string | null;

  constructor(
    readonly root: string,
    readonly panel: vscode.WebviewPanel,
    private readonly server: Server,
    private readonly choices: Choices,
  ) {
    panel.webview.onDidReceiveMessage((message: FromPage) => {
      void reportingFailure(() => this.receive(message));
    });
    panel.onDidChangeViewState(() => {
      if (panel.visible && this.refreshWhenVisible) {
        void this.refresh();
      }
    });
    panel.onDidDispose(() => {
      this.closed = true;
      this.cancel();
    });
  }

  projectChanged(): void {
    if (vscode.workspace.getConfiguration("circuit").get("preview.refresh") === "onDemand") {
      this.post({ type: "outdated" });
    } else if (this.panel.visible) {
      this.cancel();
      this.pause = setTimeout(() => void this.refresh(), TYPING_PAUSE_MS);
    } else {
      this.refreshWhenVisible = true;
    }
  }

  async refresh(): Promise<void> {
    this.cancel();
    this.refreshWhenVisible = false;
    this.planning = new vscode.CancellationTokenSource();
    const { token } = this.planning;
    this.post({ type: "planning" });
    try {
      const options = { uri: this.root, ...this.choices.remembered(this.root), show: false, html: true };
      const report = await this.server.execute("circuit.report", options, token);
      if (!token.isCancellationRequested) {
        this.show(report);
      }
    } catch (error) {
      if (token.isCancellationRequested) {
        return;
      }
      this.post(isCancellation(error) ? { type: "outdated" } : this.failed({ reason: messageOf(error), problems: [] }));
    }
  }

  private show(report: Report): void {
    this.problems = report.problems;
    if (report.html) {
      this.shownHardware = report.hardware;
      this.panel.title = `Report: ${report.hardware ?? ""}`;
      const target = JSON.stringify([report.checkpoint, report.hardware]);
      this.post({ type: "report", root: this.root, target, html: report.html });
    } else {
      const problems = report.problems.map((problem) => ({ place: describe(problem), message: problem.message }));
      this.post(this.failed({ reason: asPlainText(report.markdown), problems }));
    }
  }

  private failed(failure: Failure): ToPage {
    return { type: "failure", root: this.root, failure };
  }

  private async receive(message: FromPage): Promise<void> {
    switch (message.type) {
      case "ready":
      case "refresh":
        return this.refresh();
      case "problem":
        return this.reveal(this.problems[message.index]);
      case "definition":
        return this.goToDefinition(message.kind, message.name);
    }
  }

  private async goToDefinition(kind: string, name: string): Promise<void> {
    const place = await this.server.execute("circuit.locate", { uri: this.root, hardware: this.shownHardware, kind, name });
    if (!place) {
      vscode.window.setStatusBarMessage(`The registries no longer define this ${kind}.`, 5000);
    }
    await this.reveal(place);
  }

  /** Opens a place beside the panel, never over it. */
  private async reveal(place?: Location | null): Promise<void> {
    if (!place) {
      return;
    }
    const { start, end } = place.range;
    const selection = new vscode.Range(start.line, start.character, end.line, end.character);
    const otherGroup = vscode.window.tabGroups.all.find((group) => group.viewColumn !== this.panel.viewColumn);
    const viewColumn = otherGroup?.viewColumn ?? vscode.ViewColumn.Beside;
    await vscode.window.showTextDocument(vscode.Uri.parse(place.uri), { selection, viewColumn });
  }

  private cancel(): void {
    clearTimeout(this.pause);
    this.planning?.cancel();
    this.planning = undefined;
  }

  private post(message: ToPage): void {
    if (!this.closed) {
      void this.panel.webview.postMessage(message);
    }
  }
}

function describe({ uri, range }: Location): string {
  return `${vscode.workspace.asRelativePath(vscode.Uri.parse(uri))}:${range.start.line + 1}`;
}

/** The banner shows text, so headings and backslash escapes would be noise there. */
function asPlainText(markdown: string): string {
  return markdown
    .replace(/^#+ .*$/gm, "")
    .replace(/\\([!-/:-@[-`{-~])/g, "$1")
    .trim();
}
