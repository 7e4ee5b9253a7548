import { randomBytes } from "node:crypto";
import * as vscode from "vscode";

/** Loads the preview's frame. Reports arrive in it as messages, so that it keeps its scroll position. */
export function loadPage(webview: vscode.Webview, extension: vscode.Uri): void {
  const assets = vscode.Uri.joinPath(extension, "dist");
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const nonce = randomBytes(18).toString("base64");
  const policy = `default-src 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'`;
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [assets] };
  webview.html = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style id="report-style" nonce="${nonce}"></style>
<link rel="stylesheet" nonce="${nonce}" href="${asset("preview.css")}">
</head>
<body>
<div id="progress" hidden></div>
<div id="top">
<div id="controls">
<label>Concurrency <input id="concurrency" type="number" min="1" step="1" title="Sequences that decode at once"></label>
<label>Context <input id="context" title="Tokens in each sequence, such as 16,384 or 1.5k"></label>
</div>
<div id="banner" role="alert" hidden></div>
</div>
<div id="report"><p class="waiting">Planning…</p></div>
<div id="changes" role="status" hidden></div>
<script nonce="${nonce}" src="${asset("preview.js")}"></script>
</body>
</html>`;
}
