import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
  LanguageClient,
  LSPErrorCodes,
  ResponseError,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { canonical, SELECTOR } from "./documents";
import type { Installer } from "./installer";
import { log } from "./log";
import { findServer } from "./program";
import { type Commands, type Options, PROJECT_CHANGED } from "./protocol";
import { messageOf, withoutLinks } from "./wording";

/** Server commands that the extension carries out itself when a lens or a link names them. */
export type Interceptors = Partial<Record<string, (options: Options) => Promise<void>>>;

/** The server could not be started. */
export class StartError extends Error {}

/** There is no server, or the one that the extension installed is broken. Installing one would help. */
export class NotFoundError extends StartError {}

/** No server has been installed yet. Every first run starts so, and the user has done nothing wrong. */
export class NotInstalledError extends NotFoundError {}

export function isCancellation(error: unknown): boolean {
  return (
    error instanceof vscode.CancellationError ||
    (error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled)
  );
}

function serverSettings(): object {
  const settings = vscode.workspace.getConfiguration("circuit");
  return { severity: settings.get("severity"), backgroundPlanning: settings.get("backgroundPlanning") };
}

/** One server process for the window. It keeps the projects of several folders apart by itself. */
export class Server {
  private readonly started = new vscode.EventEmitter<void>();
  private readonly stopped = new vscode.EventEmitter<void>();
  private readonly projectChanged = new vscode.EventEmitter<string>();
  private client?: Promise<LanguageClient>;

  /** Also fires when the server is back after a crash. */
  readonly onDidStart = this.started.event;
  /** Also fires when the server could not be started. */
  readonly onDidStop = this.stopped.event;
  readonly onDidChangeProject = this.projectChanged.event;

  constructor(
    private readonly installer: Installer,
    private readonly interceptors: Interceptors,
  ) {}

  get isRunning(): boolean {
    return this.client !== undefined;
  }

  /** Starts the server unless it runs. After a failure the next call tries again. */
  start(): Promise<LanguageClient> {
    this.client ??= this.launch().catch((error: unknown) => {
      this.client = undefined;
      this.stopped.fire();
      throw error instanceof StartError ? error : new StartError(messageOf(error));
    });
    return this.client;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    try {
      await (await client)?.dispose();
    } catch (error) {
      log.warn(`The server did not stop cleanly: ${messageOf(error)}`);
    }
  }

  async execute<Id extends keyof Commands>(
    command: Id,
    argument: Commands[Id]["argument"],
    token?: vscode.CancellationToken,
  ): Promise<Commands[Id]["result"]> {
    const client = await this.start();
    const result: unknown = await client.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] }, token);
    return result as Commands[Id]["result"];
  }

  async settingsChanged(): Promise<void> {
    const client = await this.client;
    await client?.sendNotification(DidChangeConfigurationNotification.type, { settings: { circuit: serverSettings() } });
  }

  private async launch(): Promise<LanguageClient> {
    const own = findServer();
    const program = own ?? (await this.installedProgram());
    log.info(`Starting ${program}`);
    const client = this.createClient(program);
    client.onNotification(PROJECT_CHANGED, ({ root }: { root: string }) => this.projectChanged.fire(canonical(root)));
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Running) {
        this.started.fire();
      } else if (newState !== State.Starting) {
        this.stopped.fire();
      }
    });
    try {
      await client.start();
    } catch (error) {
      const Failure = own ? StartError : NotFoundError;
      throw new Failure(`${program} did not start. The log has its error output.`, { cause: error });
    }
    return client;
  }

  /** A user who has had the server installed once gets the one of each new extension without being asked again. */
  private async installedProgram(): Promise<string> {
    let installed = this.installer.installed();
    if (!installed) {
      const hint = vscode.workspace.isTrusted ? "" : " One in the workspace's .venv is used once you trust the workspace.";
      throw new NotInstalledError(`Install circuit-ls to check the kernel registries? It needs uv or Python.${hint}`);
    }
    if (installed.isCurrent) {
      void this.installer.removeAllBut(installed);
    } else {
      try {
        installed = await this.installer.install();
      } catch (error) {
        void vscode.window.showWarningMessage(`The earlier circuit-ls stays in use. ${withoutLinks(messageOf(error))}`);
      }
    }
    return installed.program;
  }

  private createClient(program: string): LanguageClient {
    // Python can import from its working folder, so that must not be the workspace.
    const executable = { command: program, args: ["server", "--stdio"], options: { cwd: homedir() } };
    return new LanguageClient("circuit", "Circuit", executable, {
      documentSelector: SELECTOR,
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationOptions: () => ({ ...serverSettings(), projectChanged: true }),
      middleware: {
        executeCommand: (command, commandArguments, next): unknown => {
          const options = (commandArguments[0] ?? {}) as Options;
          const intercept = options.show === false ? undefined : this.interceptors[command];
          return intercept ? intercept(options) : next(command, commandArguments);
        },
      },
    });
  }
}
