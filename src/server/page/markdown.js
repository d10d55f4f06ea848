// Shows a model's Markdown. This is the only place where text becomes markup: marked writes it, with raw HTML left as
// text, and DOMPurify then keeps only what is listed here.

import { copy } from "./clipboard.js";
import { element, iconButton, updateChildren } from "./dom.js";

const { DOMPurify, marked } = window;

const ALLOWED = {
  ALLOWED_TAGS: [
    ...["p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "input"],
    ...["a", "em", "strong", "del", "code", "pre", "table", "thead", "tbody", "tr", "th", "td"],
  ],
  ALLOWED_ATTR: ["href", "title", "class", "align", "start", "type", "checked", "disabled"],
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const FENCE = /^([ \t]*(?:(?:[-+*]|\d+[.)]) +)?)(`{3,}(?!.*`)|~{3,})(.*)/;
const INDENTED_OR_ITEM = /^(\s|[-+*]\s|\d+[.)]\s)/;
// marked turns leading tabs into spaces, which would break a Makefile. In code, this noncharacter stands in for them.
const TAB_STAND_IN = "\ufdd0";

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  // With no tokens for HTML, it is escaped like any other text.
  tokenizer: { html() {}, tag() {} },
  // A picture becomes a link to it, so that nothing is loaded unasked.
  walkTokens(token) {
    if (token.type !== "image") return;
    Object.assign(token, { type: "link", tokens: [{ type: "text", text: token.text || "picture" }] });
  },
});

/**
 * Cuts Markdown into parts that can be parsed apart: at unindented lines that follow a blank one, outside code and
 * lists. Only the last part can change when text is added. The parts keep their lengths, but have TAB_STAND_IN in code.
 */
function splitIntoParts(text) {
  const parts = [""];
  let fence = null;
  let followsBlank = false;
  for (let line of text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
    const [, indent, marker, rest] = FENCE.exec(line) ?? [];
    if (!fence) {
      // The first characters of a line do not yet tell whether it is an item of a list.
      const isDecided = line.endsWith("\n") || line.length > 10;
      if (followsBlank && isDecided && !INDENTED_OR_ITEM.test(line)) parts.push("");
      if (marker) fence = { marker, indent: indent.length };
    } else if (marker?.startsWith(fence.marker) && !rest.trim() && indent.length < fence.indent + 4) {
      fence = null;
    } else {
      const kept = line.slice(0, fence.indent).match(/^[ \t]*/)[0];
      line = kept + line.slice(kept.length).replaceAll("\t", TAB_STAND_IN);
    }
    parts[parts.length - 1] += line;
    followsBlank = !line.trim();
  }
  return parts;
}

function wrap(node, className, ...before) {
  const wrapper = element("div", { className }, ...before);
  node.replaceWith(wrapper);
  wrapper.append(node);
}

function toNodes(source) {
  let html;
  try {
    html = marked.parse(source).replaceAll(TAB_STAND_IN, "\t");
  } catch {
    // Nesting that is deep enough overflows the parser's stack.
    return [element("p", {}, source.replaceAll(TAB_STAND_IN, "\t"))];
  }
  const fragment = DOMPurify.sanitize(html, ALLOWED);
  for (const link of fragment.querySelectorAll("a")) {
    const isSafe = SAFE_LINK.test(link.getAttribute("href"));
    if (isSafe) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
    else link.replaceWith(...link.childNodes);
  }
  for (const table of fragment.querySelectorAll("table")) wrap(table, "table");
  for (const code of fragment.querySelectorAll("pre > code")) {
    const language = element("span", {}, code.className.replace("language-", ""));
    code.removeAttribute("class");
    code.textContent = code.textContent.replace(/\n$/, "");
    wrap(code.parentNode, "code", element("div", { className: "code-bar" }, language, iconButton("copy", "Copy code")));
  }
  return [...fragment.children];
}

/** Shows a text that only ever grows. */
export class MarkdownView {
  element = element("div", { className: "content" });
  // The start of the text that can no longer change, in characters and in the nodes that show it.
  #settledLength = 0;
  #settledNodes = 0;

  constructor() {
    this.element.addEventListener("click", ({ target }) => {
      const button = target.closest(".copy");
      if (button) copy(button.closest(".code").querySelector("code").textContent, button);
    });
  }

  /** Parses only what is new, and the last part of what is not. */
  showUnfinished(text) {
    const parts = splitIntoParts(text.slice(this.#settledLength));
    const open = parts.pop();
    const settled = parts.join("");
    const nodes = settled ? toNodes(settled) : [];
    updateChildren(this.element, [...nodes, ...toNodes(open)], this.#settledNodes);
    this.#settledLength += settled.length;
    this.#settledNodes += nodes.length;
  }

  /** Parses the whole, since a link may be defined far from its use. */
  showFinished(text) {
    updateChildren(this.element, toNodes(splitIntoParts(text).join("")));
  }
}
