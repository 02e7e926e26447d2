// Markdown, as elements. Raw HTML stays text, an image becomes a link, and only web and mail addresses are linked.
import { h } from "./lib/preact.js";
import { Lexer } from "./lib/marked.js";
import { isJSON, webAddress } from "./format.js";
import { Text, html, useMemo } from "./view.js";

/** A paragraph that is longer than this is left as it is, since some take time that grows with their square. */
const maxParagraph = 5000;

/** So is a text that is nested more deeply than this, since to draw it could overflow the stack. */
const maxDepth = 40;

class BoundedLexer extends Lexer {
  #depth = 0;

  #nested(lex) {
    if (++this.#depth > maxDepth) throw new RangeError("the text is nested too deeply");
    const tokens = lex();
    this.#depth--;
    return tokens;
  }

  blockTokens(...args) {
    return this.#nested(() => super.blockTokens(...args));
  }

  inlineTokens(text, tokens = []) {
    if (text.length <= maxParagraph) return this.#nested(() => super.inlineTokens(text, tokens));
    tokens.push({ type: "text", raw: text, text });
    return tokens;
  }
}

function blocksOf(text) {
  if (/^[{[]/.test(text) && isJSON(text)) return [{ type: "code", raw: text, text }]; // as a typed answer is
  try {
    return new BoundedLexer({ gfm: true }).lex(text);
  } catch {
    return [{ type: "html", block: true, raw: text }]; // it is nested too deeply
  }
}

export function Markdown({ text }) {
  const blocks = useMemo(() => blocksOf(text), [text]);
  const links = Object.keys(blocks.links ?? {}).length; // a later block can define the links of an earlier one
  return html`<div class="markdown">${blocks.map((token) => h(Block, { token, links }))}</div>`;
}

const Block = ({ token, links }) => useMemo(() => draw(token), [token.raw, links]);

const entities = {
  amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", ndash: "–", mdash: "—", hellip: "…", copy: "©",
};

function decoded(text) {
  return text.replace(/&(?:#(\d{1,6})|#x([\da-f]{1,5})|([a-z]+));/gi, (whole, decimal, hex, name) => {
    if (name) return Object.hasOwn(entities, name) ? entities[name] : whole;
    return String.fromCodePoint(decimal ? Number(decimal) : parseInt(hex, 16));
  });
}

const literal = (text) => html`<${Text} text=${text} />`;
const inside = (token) => token.tokens.map(draw);

function anchor(address, content) {
  const href = /^mailto:/i.test(address) ? address : webAddress(decoded(address));
  if (!href) return content;
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${content}</a>`;
}

const cells = (tag, row) =>
  html`<tr>${row.map((cell) => h(tag, { style: { textAlign: cell.align } }, inside(cell)))}</tr>`;

const drawers = {
  space: () => null,
  def: () => null,
  br: () => html`<br />`,
  hr: () => html`<hr />`,
  text: (token) => (token.tokens ? inside(token) : literal(decoded(token.text))),
  escape: (token) => literal(token.text),
  paragraph: (token) => html`<p>${inside(token)}</p>`,
  heading: (token) => h(`h${Math.min(token.depth + 2, 6)}`, null, inside(token)), // below those of the page
  strong: (token) => html`<strong>${inside(token)}</strong>`,
  em: (token) => html`<em>${inside(token)}</em>`,
  del: (token) => html`<del>${inside(token)}</del>`,
  codespan: (token) => html`<code>${token.text}</code>`,
  code: (token) => html`<pre>${literal(token.text)}</pre>`,
  blockquote: (token) => html`<blockquote>${inside(token)}</blockquote>`,
  list: (token) => h(token.ordered ? "ol" : "ul", token.ordered ? { start: token.start } : null, token.items.map(draw)),
  list_item: (token) => html`<li>${inside(token)}</li>`,
  checkbox: (token) => (token.checked ? "☑ " : "☐ "),
  link: (token) => anchor(token.href, inside(token)),
  image: (token) => anchor(token.href, `[image: ${token.text || token.href}]`),
  table: (token) => html`<div class="scrolls" tabindex="0"><table>
    <thead>${cells("th", token.header)}</thead>
    <tbody>${token.rows.map((row) => cells("td", row))}</tbody>
  </table></div>`,
};

function draw(token) {
  if (drawers[token.type]) return drawers[token.type](token);
  return token.block ? html`<p>${literal(token.raw.trimEnd())}</p>` : literal(token.raw);
}
