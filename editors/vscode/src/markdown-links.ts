import * as path from "node:path";
import * as vscode from "vscode";
import type { Place } from "./protocol";

/** This matches an escaped character, which is skipped, or a span of code with its text. */
const ESCAPE_OR_CODE = /\\.|(`+)(.+?)(?<!`)\1(?!`)/g;

/** Makes each name that is set as code a link to its definition. */
export function withLinks(markdown: string, links: (Place & { name: string })[]): string {
  const targets = new Map(links.map((link) => [link.name, target(link)]));
  return markdown.replace(ESCAPE_OR_CODE, (span: string, _fence: string, name: string) => {
    const found = targets.get(name);
    return found ? `[${span}](<${found}>)` : span;
  });
}

/** The Markdown preview follows no `file:` link, but it does follow a path from the first workspace folder. */
function target({ uri, range }: Place): string | undefined {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const steps = folder && path.posix.relative(folder.path, vscode.Uri.parse(uri).path).split("/");
  return steps && `/${steps.map(encodeURIComponent).join("/")}#L${range.start.line + 1}`;
}
