import * as vscode from "vscode";
import { isServed, projectFolders, servedFileInView } from "./documents";
import { reportingFailure } from "./failures";
import { Impact, IMPACT_SCHEME } from "./impact";
import { log } from "./log";
import { PREVIEW_VIEW, Previews } from "./previews";
import type { Options } from "./protocol";
import { Server } from "./server";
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
  readonly server: Server = new Server({
    "circuit.report": (options) => reportingFailure(() => this.openReport(options)),
    "circuit.impact": (options) => reportingFailure(() => this.impact.show(options)),
  });
  private readonly impact: Impact = new Impact(this.server);
  private readonly choices: Choices;
  private readonly previews: Previews;
  private needed = false;
  private statusPause?: NodeJS.Timeout;

  constructor(context: vscode.ExtensionContext) {
    this.choices = new Choices(this.server, context.workspaceState);
    this.previews = new Previews(context.extensionUri, this.server, this.choices);
    context.subscriptions.push(
      log,
      this.choices,
      vscode.window.registerWebviewPanelSerializer(PREVIEW_VIEW, this.previews),
      vscode.workspace.registerTextDocumentContentProvider(IMPACT_SCHEME, this.impact),
      ...this.registerCommands(),
      ...this.keepServerRunning(),
      ...this.keepStatusCurrent(),
    );
  }

  /** A window that has nothing to do with a project gets no process and no message. */
  async startIfNeeded(): Promise<void> {
    if (this.needed) {
      return;
    }
    if (vscode.workspace.textDocuments.some(isServed) || (await projectFolders()).length > 0) {
      this.needed = true;
      await reportingFailure(() => this.server.start());
    }
  }

  /** These ids must differ from the server's, which the language client registers too. */
  private registerCommands(): vscode.Disposable[] {
    const commands: Record<string, (clicked?: unknown) => unknown> = {
      "circuit.openReport": async (clicked) => this.openReport({ uri: await this.subject(clicked) }),
      "circuit.refreshReport": async () => this.openReport({ uri: await this.subject() }),
      "circuit.chooseTarget": async () => this.choices.pick(await this.subject()),
      "circuit.showImpact": async () => this.impact.show({ uri: await this.subject() }),
      "circuit.showImpactSince": async () => this.impact.showSinceRevision(await this.subject()),
      "circuit.restartServer": () => this.restart(),
      "circuit.showLog": () => log.show(true),
    };
    return Object.entries(commands).map(([id, run]) =>
      vscode.commands.registerCommand(id, (clicked?: unknown) => reportingFailure(() => run(clicked))),
    );
  }

  private keepServerRunning(): vscode.Disposable[] {
    const findProgramAgain = () => this.needed && reportingFailure(() => this.restart());
    return [
      vscode.workspace.onDidOpenTextDocument((document) => isServed(document) && this.startIfNeeded()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.startIfNeeded()),
      vscode.workspace.onDidGrantWorkspaceTrust(findProgramAgain),
      vscode.workspace.onDidChangeConfiguration(async (change) => {
        if (change.affectsConfiguration("circuit.serverPath")) {
          await findProgramAgain();
        } else if (change.affectsConfiguration("circuit")) {
          await this.server.settingsChanged();
        }
      }),
    ];
  }

  private keepStatusCurrent(): vscode.Disposable[] {
    const update = () => this.server.isRunning && this.subject().then((uri) => this.choices.show(uri));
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
  private async subject(clicked?: unknown): Promise<string | undefined> {
    if (clicked instanceof vscode.Uri && clicked.scheme === "file") {
      return clicked.toString();
    }
    const inView = this.previews.activeRoot ?? servedFileInView()?.toString();
    if (inView) {
      return inView;
    }
    const folders = await projectFolders();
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

  private async restart(): Promise<void> {
    await this.server.stop();
    await this.server.start();
  }
}
