// The paper's table, arranged by the reader as paper.py arranges the exported one.

const PUBLISHED = / \(published\)$/;

section("paper", ["paper_"], (data) => {
  const [rows, columns] = [new Map(data.rows), new Map(data.columns)];
  const listed = (name, known, usual) => {
    const wanted = distinct(choices.getAll(name)).filter((key) => known.has(key));
    return wanted.length ? wanted : usual;
  };
  const names = new Map(data.choice.names);
  for (const [key, name] of choices) if (key.startsWith("paper_name_")) names.set(key.slice("paper_name_".length), name);
  const bases = data.choice.base ? [data.choice.base] : [["", "None"], ...[...rows.keys()].filter((key) => !PUBLISHED.test(key))];
  const chosen = {
    rows: listed("paper_row", rows, data.choice.rows),
    columns: listed("paper_column", columns, data.choice.columns),
    base: setOptions("paper_base", bases),
    names: new Map([...names].filter(([, name]) => name)),
  };
  const sheet = arranged(rows, columns, chosen, data.words);
  showSheet(sheet, columns, chosen);
  showPicker("paper_row", chosen.rows, [...rows.keys()], chosen.names);
  showPicker("paper_column", chosen.columns, [...columns.keys()], chosen.names);

  const source = latex(sheet, data.escapes);
  byId("paper_source").value = source;
  byId("paper_latex").href = `data:application/x-tex;charset=utf-8,${encodeURIComponent(source.toWellFormed())}`;
  const quoted = (text) => (/^[\w./=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  byId("paper_command").value = [
    "vlbench report", ...(chosen.base && !rows.get(chosen.base).endsWith("seeds") ? [`--base=${chosen.base}`] : []),
    ...chosen.rows.map((key) => `--row=${key}`), ...chosen.columns.map((key) => `--column=${key}`),
    ...[...chosen.names].map(([key, name]) => `--name=${key}=${name}`),
  ].map((word, index) => (index ? quoted(word) : word)).join(" ");
  // The files hold the table as it was built.
  const edits = [...choices.keys()].filter((key) => key.startsWith("paper_"));
  for (const link of document.querySelectorAll("#paper .built")) link.hidden = edits.length > 0;
  byId("paper_reset").hidden = edits.length === 0;
  byId("paper_reset").onclick = () => choose(byId("paper"), Object.fromEntries(edits.map((key) => [key, null])));
});

function arranged(rows, allColumns, { names, ...chosen }, words) {
  const columns = chosen.columns.map((key) => allColumns.get(key));
  const cells = columns.map((column) => cellsOf(column, chosen));
  const blocks = [false, true].map((published) => chosen.rows.filter((row) => (rows.get(row) === "published") === published)
    .map((row) => [
      { text: names.get(row) ?? row.replace(PUBLISHED, ""), small: rows.get(row) },
      ...cells.map((own) => own.get(row) ?? { text: "–" }),
    ]));
  const hasBold = cells.some((own) => [...own.values()].some(({ bold }) => bold));
  return {
    heading: words.heading,
    header: [{ text: words.corner }, ...columns.map(({ title, small }, at) => ({ text: names.get(chosen.columns[at]) ?? title, small }))],
    blocks: blocks.filter((block) => block.length),
    legend: distinct([
      chosen.base ? words.base.split("{}").join(names.get(chosen.base) ?? chosen.base) : hasBold && words.bold,
      ...cells.flatMap((own) => [...own.values()].flatMap(({ legend }) => legend)),
      ...columns.flatMap(({ legend }) => legend),
    ].filter(Boolean)),
  };
}

function cellsOf(column, chosen) {
  const every = new Map(column.values);
  const values = new Map(chosen.rows.filter((row) => every.has(row)).map((row) => [row, every.get(row)]));
  const rivals = [...values.keys()].filter((row) => values.get(row).group === 0);
  const best = rivals.length > 1 ? rivals.reduce(
    (one, other) => (column.way * (values.get(other).value - values.get(one).value) > 0 ? other : one)) : null;
  const level = column.tests.filter(([better, , , real]) => better === best && !real && !chosen.base).map(([, worse]) => worse);
  const tests = column.tests.filter((test) => test.includes(chosen.base))
    .map(([better, worse, p]) => (better === chosen.base ? [worse, "▽", p] : [better, "△", p]))
    .filter(([row]) => values.has(row)).sort((one, other) => one[2] - other[2]);
  // Holm's method: the smallest p are real, up to the first that misses its mark.
  const firstMiss = tests.findIndex(([, , p], place) => p * (tests.length - place) >= 0.05);
  const ways = new Map(firstMiss < 0 ? tests : tests.slice(0, firstMiss));
  const base = every.get(chosen.base);
  return new Map([...values].map(([row, value]) => [row, {
    ...value,
    bold: best !== null && rivals.includes(row) && (value.value === values.get(best).value || level.includes(row)),
    change: base && row !== chosen.base && value.group === base.group
      ? signed(value.value - base.value, column.scale) + (ways.get(row) ?? "") : "",
  }]));
}

/** A click on a heading puts the rows in its order, which the exports then have too. */
function showSheet(sheet, columns, chosen) {
  const table = byId("paper_table");
  const small = (text) => (text ? element("small", {}, text) : null);
  const headings = sheet.header.map(({ text, small: remark }, at) => {
    const heading = element("th", { scope: "col", className: at ? "" : "label" }, text, small(remark));
    const column = columns.get(chosen.columns[at - 1]);
    const values = new Map(column?.values);
    const merit = (row) => (values.has(row) ? column.way * values.get(row).value : -Number.MAX_VALUE);
    const sorted = chosen.rows.toSorted(column ? (one, other) => merit(other) - merit(one) : naturally);
    const isSorted = sorted.every((row, index) => row === chosen.rows[index]);
    sortButton(heading, 0, () => choose(table, { paper_row: isSorted ? sorted.toReversed() : sorted }));
    return heading;
  });
  const cell = ({ text, small: remark, signs, change, bold }) => element("td", {},
    element("span", { className: bold ? "value best" : "value" }, text, signs ? element("sup", {}, signs) : null),
    small(remark), change ? element("small", { className: "change" }, change) : null);
  table.replaceChildren(element("thead", {}, element("tr", {}, headings)), ...sheet.blocks.map(
    (block) => element("tbody", {}, block.map(([name, ...cells]) => element("tr", {},
      element("th", { scope: "row", className: "label" }, name.text, small(name.small)), cells.map(cell))))));
  byId("paper_legend").textContent = sheet.legend.join(" ");
}

function showPicker(id, keys, known, names) {
  const root = byId(`${id}s`);
  const focused = root.contains(document.activeElement) && document.activeElement.ariaLabel;
  const button = (sign, ariaLabel, next) => element("button", {
    type: "button", ariaLabel, title: ariaLabel, disabled: !next?.length, onclick: () => choose(root, { [id]: next }),
  }, sign);
  const moved = (at, to) => (to in keys ? keys.with(at, keys[to]).with(to, keys[at]) : null);
  const others = known.filter((key) => !keys.includes(key));
  const texts = shortened(others);
  const add = element("select", { id: `${id}_add`, ariaLabel: "Add", hidden: !others.length },
    new Option("Add…", ""), others.map((key, at) => new Option(texts[at], key)));
  add.onchange = () => choose(root, { [id]: [...keys, add.value] });
  // Redrawing in the middle of a click, as leaving a name's box would, loses the click. So a name applies as it is typed.
  const items = keys.map((key, at) => element("li", {},
    element("span", {}, key),
    element("input", {
      value: names.get(key) ?? "", placeholder: "Display name", ariaLabel: `Display name of ${key}`,
      oninput: ({ target }) => choose(root, { [`paper_name_${key}`]: target.value }, choices.has(`paper_name_${key}`)),
    }),
    button("↑", `Move ${key} up`, moved(at, at - 1)), button("↓", `Move ${key} down`, moved(at, at + 1)),
    button("✕", `Remove ${key}`, keys.toSpliced(at, 1))));
  const typing = document.activeElement.matches("input") && root.contains(document.activeElement);
  const same = (input, at) => input.ariaLabel === `Display name of ${keys[at]}` && input.value === (names.get(keys[at]) ?? "");
  const inputs = [...root.querySelectorAll("input")];
  if (typing && inputs.length === keys.length && inputs.every(same)) return;
  root.replaceChildren(element("ol", {}, items), add);
  [...root.querySelectorAll("button, select")].find(({ ariaLabel }) => ariaLabel === focused)?.focus();
}
