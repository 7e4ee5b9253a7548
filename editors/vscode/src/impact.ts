import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { LivePage } from "./live-page";
import { withLinks } from "./markdown-links";
import type { Options } from "./protocol";
import { isCancellation, type Server } from "./server";
import type { Choices } from "./targets";
import { messageOf } from "./wording";

export const IMPACT_SCHEME = "circuit-impact";
const DOCUMENT = vscode.Uri.from({ scheme: IMPACT_SCHEME, path: "/Impact.md" });
const MARKDOWN_PREVIEW = "vscode.markdown.preview.editor";
const MEMORY_KEY = "impact";

interface Comparison {
  root: string;
  base: string;
}

/** What the edits do to the plans, as the window's one read-only Markdown page. */
export class Impact extends LivePage implements vscode.TextDocumentContentProvider {
  protected readonly pauseMs = 500;
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private lastGood = "";
  private note = "Comparing the plans…";

  readonly onDidChange = this.changed.event;

  constructor(
    private readonly server: Server,
    private readonly choices: Choices,
    private readonly memory: vscode.Memento,
  ) {
    super();
    server.onDidChangeProject((root) => root === this.comparison?.root && this.projectChanged());
    server.onDidStart(() => tabs().length > 0 && this.refresh());
    vscode.window.tabGroups.onDidChangeTabs(() => (tabs().length > 0 ? this.catchUp() : this.cancel()));
  }

  /** The workspace remembers it, because the editor brings the page back after a reload. */
  private get comparison(): Comparison | undefined {
    return this.memory.get(MEMORY_KEY);
  }

  provideTextDocumentContent(): string {
    return [this.note ? this.note.replace(/^/gm, "> ") : "", this.lastGood].filter(Boolean).join("\n\n");
  }

  async show({ uri, base = "HEAD" }: Options): Promise<void> {
    const { root } = await this.choices.project(uri);
    if (tabs().length === 0 || !isDeepStrictEqual(this.comparison, { root, base })) {
      this.update("Comparing the plans…", "");
    }
    await this.memory.update(MEMORY_KEY, { root, base });
    const viewColumn = tabs()[0]?.group.viewColumn ?? vscode.ViewColumn.Beside;
    await vscode.commands.executeCommand("vscode.openWith", DOCUMENT, MARKDOWN_PREVIEW, { viewColumn, preserveFocus: true });
    await this.refresh();
  }

  async showSinceRevision(uri: string | undefined): Promise<void> {
    const prompt = "The branch, tag or commit to compare with";
    const value = this.comparison?.base ?? "HEAD";
    // A preview that has just been clicked takes the focus late, which would otherwise close the box.
    const options = { title: "Show Impact", prompt, value, ignoreFocusOut: true };
    const base = (await vscode.window.showInputBox(options))?.trim();
    if (base) {
      await this.show({ uri, base });
    }
  }

  protected get isVisible(): boolean {
    return tabs().some((tab) => tab.isActive);
  }

  protected showOutdated(): void {
    this.update("**The project has changed since this comparison.** Run Circuit: Show Impact of Edits again.");
  }

  protected async load(token: vscode.CancellationToken): Promise<void> {
    const { root: uri, base } = this.comparison ?? {};
    try {
      const { ok, markdown, links = [] } = await this.server.execute("circuit.impact", { uri, base, show: false }, token);
      if (token.isCancellationRequested) {
        return;
      }
      if (ok) {
        this.update("", withLinks(markdown, links));
      } else {
        this.update(this.lastGood ? `${markdown}\n**Below is the last good comparison.**` : markdown);
      }
    } catch (error) {
      if (token.isCancellationRequested) {
        return;
      }
      if (isCancellation(error)) {
        this.update("**The comparison was cancelled.** Run Circuit: Show Impact of Edits again.");
      } else {
        this.update(new vscode.MarkdownString().appendText(messageOf(error)).value.replaceAll("&nbsp;", " "));
      }
    }
  }

  private update(note: string, markdown = this.lastGood): void {
    this.note = note;
    this.lastGood = markdown;
    this.changed.fire(DOCUMENT);
  }
}

/** The tabs that show the page, rendered or as source. */
function tabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ input }) => (input as { uri?: vscode.Uri } | undefined)?.uri?.scheme === IMPACT_SCHEME);
}
