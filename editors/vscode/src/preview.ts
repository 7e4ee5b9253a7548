import * as vscode from "vscode";
import { reveal } from "./documents";
import { draftRule } from "./drafts";
import { reportingFailure } from "./failures";
import { LivePage } from "./live-page";
import type { FromPage, ToPage } from "./messages";
import { failureNotice, noticeOf } from "./notices";
import type { Report, Workload } from "./protocol";
import { isCancellation, type Server } from "./server";
import type { Choices } from "./targets";
import { messageOf } from "./wording";

/** One project's report, in a panel. */
export class Preview extends LivePage {
  protected readonly pauseMs = 150;
  private isClosed = false;
  private shown?: Report;

  constructor(
    readonly root: string,
    readonly panel: vscode.WebviewPanel,
    private readonly server: Server,
    private readonly choices: Choices,
    private readonly memory: vscode.Memento,
  ) {
    super();
    panel.webview.onDidReceiveMessage((message: FromPage) => {
      void reportingFailure(() => this.receive(message));
    });
    panel.onDidChangeViewState(() => this.catchUp());
    panel.onDidDispose(() => {
      this.isClosed = true;
      this.cancel();
    });
  }

  /** The workspace remembers the load of each project, so that it outlives the panel. */
  private get workload(): Workload {
    return this.memory.get(`workload ${this.root}`, {});
  }

  protected get isVisible(): boolean {
    return this.panel.visible;
  }

  protected showOutdated(): void {
    this.post({ type: "outdated" });
  }

  protected async load(token: vscode.CancellationToken): Promise<void> {
    this.post({ type: "planning" });
    try {
      const report = await this.ask(token);
      if (!token.isCancellationRequested) {
        this.show(report);
      }
    } catch (error) {
      if (!token.isCancellationRequested) {
        const notice = failureNotice(messageOf(error));
        this.post(isCancellation(error) ? { type: "outdated" } : { type: "failure", root: this.root, notice });
      }
    }
  }

  private async ask(token: vscode.CancellationToken): Promise<Report> {
    await this.choices.restore(this.root);
    return this.server.execute("circuit.report", { uri: this.root, ...this.workload, show: false, html: true }, token);
  }

  private show(report: Report): void {
    const notice = noticeOf(report);
    if (report.html) {
      this.shown = report;
      this.panel.title = `Report: ${report.hardware ?? ""}`;
      const subject = JSON.stringify([report.checkpoint, report.hardware, this.workload]);
      this.post({ type: "report", root: this.root, subject, html: report.html, notice });
    } else if (notice) {
      this.post({ type: "failure", root: this.root, notice });
    }
  }

  private async receive(message: FromPage): Promise<void> {
    switch (message.type) {
      case "loaded":
        this.post({ type: "workload", workload: this.workload });
        return this.refresh();
      case "refresh":
        await this.memory.update(`workload ${this.root}`, message.workload);
        return this.refresh();
      case "chooseTarget":
        return this.choices.pick(this.root);
      case "reveal":
        return reveal(message.place, this.panel.viewColumn);
      case "definition":
        return this.goToDefinition(message.kind, message.name);
      case "draftRule":
        return this.shown && draftRule(this.server, this.shown, message.site, this.panel.viewColumn);
    }
  }

  private async goToDefinition(kind: string, name: string): Promise<void> {
    const place = await this.server.execute("circuit.locate", { uri: this.root, hardware: this.shown?.hardware, kind, name });
    if (place) {
      await reveal(place, this.panel.viewColumn);
    } else {
      vscode.window.setStatusBarMessage(`The registries no longer define this ${kind}.`, 5000);
    }
  }

  private post(message: ToPage): void {
    if (!this.isClosed) {
      void this.panel.webview.postMessage(message);
    }
  }
}
