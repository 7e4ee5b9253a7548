// Gives the registries colours and comments where no extension knows TOML.

import * as vscode from "vscode";
import { isServed } from "./documents";
import { log } from "./log";
import { messageOf } from "./wording";

/** The manifest gives this language no file pattern, because a pattern would win over an installed TOML extension. */
const LANGUAGE = "circuit-toml";

export function colourPlainRegistries(): vscode.Disposable {
  // A change of language opens the same document again. Each is seen once, so that the user can choose plain text.
  const seen = new WeakSet<vscode.TextDocument>();
  const colour = (document: vscode.TextDocument) => {
    if (!seen.has(document) && document.languageId === "plaintext" && document.fileName.endsWith(".toml") && isServed(document)) {
      vscode.languages.setTextDocumentLanguage(document, LANGUAGE).then(undefined, (error: unknown) => log.warn(messageOf(error)));
    }
    seen.add(document);
  };
  vscode.workspace.textDocuments.forEach(colour);
  return vscode.workspace.onDidOpenTextDocument(colour);
}
