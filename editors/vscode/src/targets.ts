import * as vscode from "vscode";
import { canonical } from "./documents";
import type { Target, Targets } from "./protocol";
import type { Server } from "./server";

/** Each project's model and device: chosen by the user, remembered, and shown in the status bar. */
export class Choices implements vscode.Disposable {
  private readonly chosen = new vscode.EventEmitter<string>();
  private readonly item = vscode.window.createStatusBarItem("circuit.target", vscode.StatusBarAlignment.Right, 100);
  private latestShow = 0;

  /** Fires with the project's root. */
  readonly onDidChoose = this.chosen.event;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    this.item.name = "Circuit Model and Device";
    this.item.command = "circuit.chooseTarget";
  }

  remembered(root: string): Target {
    return this.memory.get<Target>(memoryKey(root), {});
  }

  /** The project that holds `uri`. A new server learns the remembered choice here. */
  async project(uri: string | undefined): Promise<Targets> {
    let targets = await this.server.execute("circuit.targets", { uri });
    const root = canonical(targets.root);
    const wanted = this.remembered(root);
    const checkpoint = targets.checkpoints.find((id) => id === wanted.checkpoint && id !== targets.checkpoint);
    const hardware = targets.devices.find((id) => id === wanted.hardware && id !== targets.hardware);
    if (checkpoint ?? hardware) {
      targets = await this.server.execute("circuit.select", { uri: root, checkpoint, hardware });
    }
    return { ...targets, root };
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
    const model = project.checkpoint ?? "no model";
    const device = project.hardware ?? "no device";
    this.item.text = `$(chip) ${withoutIcons(`${model.slice(model.lastIndexOf("/") + 1)} on ${device}`)}`;
    this.item.tooltip = `${model} on ${device}\nChoose Model and Device`;
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}

function memoryKey(root: string): string {
  return `target:${root}`;
}

function withoutIcons(label: string): string {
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
