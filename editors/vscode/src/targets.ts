import * as vscode from "vscode";
import { canonical } from "./documents";
import { log } from "./log";
import type { Target, Targets } from "./protocol";
import type { Server } from "./server";
import { messageOf } from "./wording";

/** Each project's model and device: chosen by the user, remembered, and shown in the status bar. */
export class Choices implements vscode.Disposable {
  private readonly chosen = new vscode.EventEmitter<string>();
  private readonly item = vscode.window.createStatusBarItem("circuit.target", vscode.StatusBarAlignment.Right, 100);
  private readonly restored = new Map<string, Promise<unknown>>();
  private latestShow = 0;

  /** Fires with the project's root. */
  readonly onDidChoose = this.chosen.event;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    server.onDidStart(() => this.restored.clear());
    server.onDidStop(() => this.item.hide());
    this.item.name = "Circuit Model and Device";
    this.item.command = "circuit.chooseTarget";
  }

  /** The project that holds `uri`, with its remembered choice in force. */
  async project(uri: string | undefined): Promise<Targets> {
    const root = canonical((await this.server.execute("circuit.targets", { uri })).root);
    await this.restore(root);
    return { ...(await this.server.execute("circuit.targets", { uri: root })), root };
  }

  /** Tells each new server the remembered choice, once. From then on the status bar and the report both ask the server. */
  async restore(root: string): Promise<void> {
    await this.server.start();
    const target = this.memory.get<Target>(memoryKey(root));
    if (target && !this.restored.has(root)) {
      const selecting = this.server.execute("circuit.select", { uri: root, ...target, remembered: true });
      this.restored.set(root, selecting.catch((error: unknown) => log.warn(messageOf(error))));
    }
    await this.restored.get(root);
  }

  async pick(uri: string | undefined): Promise<void> {
    const project = await this.project(uri);
    const checkpoint = await pickOne("model", 1, project.checkpoints, project.checkpoint);
    const hardware = checkpoint && (await pickOne("device", 2, project.devices, project.hardware));
    if (hardware) {
      await this.choose(project.root, { checkpoint, hardware });
    }
  }

  async choose(root: string, target: Target): Promise<void> {
    const { checkpoint, hardware } = await this.server.execute("circuit.select", { uri: root, ...target });
    await this.memory.update(memoryKey(root), { checkpoint, hardware });
    this.chosen.fire(root);
  }

  /** Puts the choice of the project that holds `uri` in the status bar. */
  async show(uri: string | undefined): Promise<void> {
    const request = ++this.latestShow;
    const project = await this.project(uri).catch(() => undefined);
    if (request !== this.latestShow) {
      return;
    }
    if (!project) {
      this.item.hide();
      return;
    }
    const model = project.modelTitle ?? project.checkpoint ?? "no model";
    const device = project.hardware ?? "no device";
    const missing = describeMissing(project.missing);
    this.item.text = `$(${missing ? "warning" : "chip"}) ${withoutIcons(`${model.slice(model.lastIndexOf("/") + 1)} on ${device}`)}`;
    this.item.tooltip = [`${model} on ${device}`, missing, "Choose Model and Device"].filter(Boolean).join("\n");
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}

function memoryKey(root: string): string {
  return `target:${root}`;
}

export function describeMissing({ checkpoint, hardware }: Target = {}): string | undefined {
  const names = [checkpoint && `the model \`${checkpoint}\``, hardware && `the device \`${hardware}\``].filter(Boolean);
  return names.length > 0 ? `The project no longer has ${names.join(" or ")}.` : undefined;
}

export function withoutIcons(label: string): string {
  return label.replaceAll("$(", "\\$(");
}

async function pickOne(noun: string, step: number, ids: string[], current?: string | null): Promise<string | undefined> {
  if (ids.length === 0) {
    throw new Error(`The project has no ${noun} to choose. The Problems view lists its errors.`);
  }
  const currentFirst = ids.toSorted((a, b) => Number(b === current) - Number(a === current));
  const items = currentFirst.map((id) => ({ id, label: withoutIcons(id), description: id === current ? "current" : "" }));
  const title = `Choose Model and Device (${step}/2)`;
  return (await vscode.window.showQuickPick(items, { title, placeHolder: `Choose a ${noun}` }))?.id;
}
