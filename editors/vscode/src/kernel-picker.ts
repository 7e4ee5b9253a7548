// The box that asks for the kernel of a drafted rule.

import * as vscode from "vscode";
import type { KernelChoice } from "./protocol";
import { withoutIcons } from "./targets";
import { messageOf, withoutLinks } from "./wording";

type Item = vscode.QuickPickItem & { kernel: string };

/**
 * Offers the known kernels, takes a new one too, and returns what `use` makes of it, or undefined if the user leaves.
 * If `use` fails, the box stays open with the typed text and says why.
 */
export function withKernel<Result>(
  title: string,
  known: KernelChoice[],
  use: (kernel: string) => Promise<Result>,
): Promise<Result | undefined> {
  const box = vscode.window.createQuickPick<Item>();
  box.title = title;
  box.placeholder = "The kernel that will run this site: choose one, or type a new module::function";
  box.ignoreFocusOut = true;
  box.items = itemsFor("", known);
  box.onDidChangeValue((typed) => (box.items = itemsFor(typed.trim(), known)));
  return new Promise((resolve) => {
    const accept = async ({ kernel }: Item) => {
      box.busy = true;
      try {
        resolve(await use(kernel));
        box.hide();
      } catch (error) {
        void vscode.window.showErrorMessage(withoutLinks(messageOf(error)));
        box.busy = false;
      }
    };
    box.onDidAccept(() => !box.busy && box.selectedItems[0] && accept(box.selectedItems[0]));
    box.onDidHide(() => {
      box.dispose();
      if (!box.busy) {
        resolve(undefined);
      }
    });
    box.show();
  });
}

/** A whole new name is an item too, so that Enter never takes a known kernel whose name only starts with it. */
function itemsFor(typed: string, known: KernelChoice[]): Item[] {
  const items = known.map(({ kernel, family, runsOp }) => ({
    kernel,
    label: withoutIcons(kernel),
    description: withoutIcons(runsOp ? `${family}, which runs this op` : family),
  }));
  if (!typed || known.some(({ kernel }) => kernel === typed)) {
    return items;
  }
  const isPartOfOne = known.some(({ kernel }) => kernel.includes(typed));
  const own = { kernel: typed, label: withoutIcons(typed), description: "a new kernel", alwaysShow: true };
  return /::./.test(typed) || !isPartOfOne ? [own, ...items] : items;
}
