import * as vscode from "vscode";
import { isServed, projectFolders, servedFileInView } from "./documents";
import { draftRecipe } from "./drafts";
import { reportingFailure } from "./failures";
import { Impact, IMPACT_SCHEME } from "./impact";
import { Installer } from "./installer";
import { colourPlainRegistries } from "./language";
import { log } from "./log";
import { PREVIEW_VIEW, Previews } from "./previews";
import { findServer } from "./program";
import type { Options } from "./protocol";
import { Server } from "./server";
import { showWhileOff } from "./server-status";
import { Choices } from "./targets";

const STATUS_PAUSE_MS = 1000;

let extension: Extension | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  extension = new Extension(context);
  await extension.startIfNeeded();
}

export async function deactivate(): Promise<void> {
  await extension?.server.stop();
}

class Extension {
  readonly server: Server;
  private readonly installer: Installer;
  private readonly impact: Impact;
  private readonly choices: Choices;
  private readonly previews: Previews;
  private isNeeded = false;
  private statusPause?: NodeJS.Timeout;

  constructor(context: vscode.ExtensionContext) {
    this.installer = new Installer(context);
    this.server = new Server(this.installer, {
      "circuit.report": (options) => reportingFailure(() => this.openReport(options)),
      "circuit.impact": (options) => reportingFailure(() => this.impact.show(options)),
    });
    this.choices = new Choices(this.server, context.workspaceState);
    this.impact = new Impact(this.server, this.choices, context.workspaceState);
    this.previews = new Previews(context.extensionUri, this.server, this.choices, context.workspaceState);
    context.subscriptions.push(
      log,
      this.choices,
      colourPlainRegistries(),
      showWhileOff(this.server),
      vscode.window.registerWebviewPanelSerializer(PREVIEW_VIEW, this.previews),
      vscode.workspace.registerTextDocumentContentProvider(IMPACT_SCHEME, this.impact),
      ...this.registerCommands(),
      ...this.keepServerRunning(),
      ...this.keepStatusCurrent(),
    );
  }

  /** A window that has nothing to do with a project gets no process and no message. */
  async startIfNeeded(): Promise<void> {
    if (!this.isNeeded && (vscode.workspace.textDocuments.some(isServed) || projectFolders().length > 0)) {
      this.isNeeded = true;
      await reportingFailure(() => this.server.start());
    }
  }

  /** These ids must differ from the server's, which the language client registers too. */
  private registerCommands(): vscode.Disposable[] {
    const commands: Record<string, (clicked?: unknown) => unknown> = {
      "circuit.openReport": (clicked) => this.openReport({ uri: this.subject(clicked) }),
      "circuit.refreshReport": () => this.openReport({ uri: this.subject() }),
      "circuit.chooseTarget": () => this.choices.pick(this.subject()),
      "circuit.showImpact": () => this.impact.show({ uri: this.subject() }),
      "circuit.showImpactSince": () => this.impact.showSinceRevision(this.subject()),
      "circuit.newRecipe": async (clicked) => draftRecipe(this.server, await this.choices.project(this.subject(clicked))),
      "circuit.installServer": () => this.install(),
      "circuit.restartServer": () => this.restart(),
      "circuit.showLog": () => log.show(true),
    };
    return Object.entries(commands).map(([id, run]) =>
      vscode.commands.registerCommand(id, (clicked?: unknown) => reportingFailure(() => run(clicked))),
    );
  }

  private keepServerRunning(): vscode.Disposable[] {
    return [
      vscode.workspace.onDidOpenTextDocument((document) => isServed(document) && this.startIfNeeded()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.startIfNeeded()),
      // Trust matters only if it reveals a program. Otherwise the user would be invited to install a second time.
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.isNeeded && reportingFailure(() => findServer() && this.restart())),
      vscode.workspace.onDidChangeConfiguration(async (change) => {
        if (change.affectsConfiguration("circuit.serverPath")) {
          await reportingFailure(() => this.isNeeded && this.restart());
        } else if (change.affectsConfiguration("circuit")) {
          await this.server.settingsChanged();
          this.previews.catchUp();
          this.impact.catchUp();
        }
      }),
    ];
  }

  private keepStatusCurrent(): vscode.Disposable[] {
    const update = () => this.server.isRunning && this.choices.show(this.subject());
    return [
      this.server.onDidStart(update),
      this.choices.onDidChoose(update),
      this.previews.onDidFocus(update),
      vscode.window.onDidChangeActiveTextEditor((editor) => editor && isServed(editor.document) && update()),
      this.server.onDidChangeProject(() => {
        clearTimeout(this.statusPause);
        this.statusPause = setTimeout(() => void update(), STATUS_PAUSE_MS);
      }),
    ];
  }

  /** A place in the project that a command is meant for. With none, the server picks the project. */
  private subject(clicked?: unknown): string | undefined {
    if (clicked instanceof vscode.Uri && clicked.scheme === "file") {
      return clicked.toString();
    }
    const inView = this.previews.activeRoot ?? servedFileInView()?.toString();
    if (inView) {
      return inView;
    }
    const folders = projectFolders();
    const active = vscode.window.activeTextEditor?.document.uri;
    const activeFolder = active && vscode.workspace.getWorkspaceFolder(active);
    return (folders.find(({ index }) => index === activeFolder?.index) ?? folders[0])?.uri.toString();
  }

  /** A lens names its own device, which then becomes the project's choice. */
  private async openReport({ uri, checkpoint, hardware }: Options): Promise<void> {
    const { root } = await this.choices.project(uri);
    if (checkpoint ?? hardware) {
      await this.choices.choose(root, { checkpoint, hardware });
    }
    this.previews.open(root);
  }

  private async install(): Promise<void> {
    await this.installer.install();
    await this.restart();
    const buttons = this.subject() ? ["Open Report"] : [];
    void vscode.window
      .showInformationMessage("circuit-ls is ready.", ...buttons)
      .then((picked) => picked && vscode.commands.executeCommand("circuit.openReport"));
  }

  private async restart(): Promise<void> {
    await this.server.stop();
    await this.server.start();
  }
}
