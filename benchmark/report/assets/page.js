"use strict";
// What the sections share. Data only ever enters the page as text nodes, never as markup.

const PAGE_SIZE = 12;
const FIELD_NAMES = new Map([["pos_txt", "true"], ["neg_txt", "false"]]);
const waiting = new Map();
const loaded = new Map();

const byId = (id) => document.getElementById(id);
const distinct = (values) => [...new Set(values)];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Each file in data/ calls this. */
function received(address, value) {
  waiting.get(address)(value);
}

function load(address) {
  if (!loaded.has(address)) {
    loaded.set(address, new Promise((resolve, reject) => {
      waiting.set(address, resolve);
      const onerror = () => reject(new Error(`${address} is missing. Keep the report's folder together.`));
      document.head.append(element("script", { src: address, onerror }));
    }));
  }
  return loaded.get(address);
}

/** Give a section its data once the tables are on screen. */
function section(id, start) {
  const root = byId(id);
  if (!root) return;
  addEventListener("load", () => load(root.dataset.source).then(start, (error) => {
    root.replaceChildren(root.firstElementChild, element("p", { className: "problems" }, error.message));
  }));
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

/** Options are values or [value, text] pairs. The choice is kept if it is still there. */
function setOptions(select, options, fallback = 0) {
  const before = select.options.length ? select.value : null;
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
  const kept = pairs.findIndex(([value]) => value === before);
  select.selectedIndex = kept >= 0 ? kept : Math.min(fallback, pairs.length - 1);
}

function setTable(table, headings, rows) {
  const cells = headings.map(([text, className = ""]) => element("th", { scope: "col", className }, text));
  table.replaceChildren(element("thead", {}, element("tr", {}, cells)), element("tbody", {}, rows));
}

/** Whether a list of texts holds every word of the query. */
function searchFor(query) {
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = plain(query).split(/\s+/).filter(Boolean);
  return (texts) => {
    const text = words.length ? plain(texts.join(" ")) : "";
    return words.every((word) => text.includes(word));
  };
}

/** Show the first of `entries`, and more on request. */
function setCards(root, summary, entries, toCard) {
  const grid = element("div", { className: "grid" });
  const more = element("button", { type: "button" }, "Show more");
  more.onclick = () => {
    const shown = grid.children.length;
    grid.append(...entries.slice(shown, shown + PAGE_SIZE * (shown ? 4 : 1)).map(toCard));
    more.hidden = grid.children.length === entries.length;
  };
  more.onclick();
  root.replaceChildren(element("p", { className: "count", role: "status" }, summary), grid, more);
}

function card(picture, description, source, ...parts) {
  const image = picture && element("img", { loading: "lazy", src: picture, alt: description });
  return element("figure", { className: "case" },
    picture ? element("a", { href: picture, onclick: zoom }, image) : null,
    element("figcaption", {}, parts, element("span", { className: "source" }, source)));
}

function zoom(event) {
  event.preventDefault();
  const dialog = byId("zoom");
  dialog.firstElementChild.src = event.currentTarget.href;
  dialog.onclick = () => dialog.close();
  dialog.showModal();
}

function verdictOf(model, right) {
  return element("span", { className: right ? "correct" : "incorrect" }, `${right ? "✓" : "✗"} ${model}`);
}

/** [name, text] pairs as a list. Of a true and a false caption, the words that differ are marked. */
function fieldList(fields) {
  const texts = new Map(fields);
  if (texts.has("pos_score") && texts.has("neg_score")) {
    texts.set("scores", `${texts.get("pos_score")} against ${texts.get("neg_score")}`);
    texts.delete("pos_score");
    texts.delete("neg_score");
  }
  const rival = new Map([["pos_txt", texts.get("neg_txt")], ["neg_txt", texts.get("pos_txt")]]);
  return element("dl", {}, [...texts].filter(([, text]) => text !== "").flatMap(([name, text]) => [
    element("dt", {}, FIELD_NAMES.get(name) ?? name.replaceAll("_", " ")),
    element("dd", { dir: "auto" }, rival.get(name) ? marked(text, rival.get(name), name === "neg_txt") : text),
  ]));
}

function marked(text, other, isFalse) {
  const [own, others] = [text.split(/(\s+)/), other.split(/(\s+)/)];
  const sameLength = own.length === others.length;
  return own.map((word, index) => {
    const same = !word.trim() || (sameLength ? word === others[index] : others.includes(word));
    return same ? word : element("mark", { className: isFalse ? "false" : "" }, word);
  });
}
