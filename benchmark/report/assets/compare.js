// Two models side by side: the paired tests, and the rows on which they disagree.

section("compare", (allTasks) => {
  const tasks = allTasks.filter(({ models }) => models.length > 1);
  const [taskChoice, first, second] = ["task", "first", "second"].map((name) => byId(`compare_${name}`));
  const [datasetChoice, side, search] = ["dataset", "side", "search"].map((name) => byId(`cases_${name}`));
  const task = () => tasks[taskChoice.selectedIndex];
  let latest = 0;

  function chooseTask() {
    setOptions(first, task().models);
    setOptions(datasetChoice, task().cases.map(([dataset, address]) => [address, dataset]));
    chooseModels();
  }

  function chooseModels() {
    setOptions(second, task().models.filter((model) => model !== first.value));
    showTests(task().lines, first.value, second.value);
    showCases();
  }

  async function showCases() {
    const turn = ++latest;
    const list = byId("cases_list");
    let cases = null;
    let message = "There are no records of rows on which these two disagree.";
    if (datasetChoice.value) cases = await load(datasetChoice.value).catch((error) => { message = error.message; });
    if (turn !== latest) return;
    const pair = [first, second].map(({ value }) => cases?.models.find(({ name }) => name === value));
    const known = pair.every(Boolean);
    const onlyRight = (one, other) => (known ? [...cases.ids.keys()] : []).filter(
      (row) => one.right[row] === "1" && other.right[row] === "0");
    const sides = [onlyRight(pair[0], pair[1]), onlyRight(pair[1], pair[0])];
    setOptions(side, [
      ["both", `Both ways (${sides[0].length + sides[1].length})`],
      ["0", `Only ${first.value} right (${sides[0].length})`],
      ["1", `Only ${second.value} right (${sides[1].length})`],
    ]);
    if (!known) return list.replaceChildren(element("p", { className: "count" }, message));
    const fieldsAt = (row, { fields }) => fields.map(([name, column]) => [name, column[row]]);
    const textsAt = (row) => [cases, ...pair].flatMap((part) => fieldsAt(row, part).map(([, text]) => text));
    const matches = searchFor(search.value);
    const rows = (sides[side.value] ?? sides.flat())
      .filter((row) => matches([cases.files[row], ...textsAt(row)]))
      .sort((one, other) => !cases.photos[one] - !cases.photos[other] || one - other);
    setCards(list, counted(rows.length, "case"), rows, (row) => card(
      cases.photos[row], cases.files[row], `${cases.files[row]} · id ${cases.ids[row]}`,
      fieldList(fieldsAt(row, cases)),
      ...pair.map((model) => element("div", { className: "answer" },
        verdictOf(model.name, model.right[row] === "1"), fieldList(fieldsAt(row, model))))));
  }

  setOptions(taskChoice, tasks.map((one) => one.task));
  taskChoice.onchange = chooseTask;
  first.onchange = second.onchange = chooseModels;
  datasetChoice.onchange = side.onchange = search.oninput = showCases;
  chooseTask();
});

function showTests(lines, first, second) {
  const entries = lines.map((line) => ({
    line,
    scores: [first, second].map((model) => line.scores.find(([name]) => name === model)),
    test: testBetween(line, first, second),
  })).filter(({ scores }) => scores.every(Boolean));
  const plotted = entries.filter(({ line, test }) => line.scale === 100 && test?.interval);
  const reach = Math.max(0.01, ...plotted.flatMap(({ test }) => test.interval.map(Math.abs)));
  setTable(
    byId("compare_table"),
    [["Figure", "label"], [first], [second], ["Difference"], ["", "plot"], ["Adjusted p"], ["Verdict", "text"]],
    entries.map((entry) => testRow(entry, first, second, reach)));

  const tests = entries.filter(({ line }) => line.isTallied).map(({ test }) => test);
  const count = (outcome) => tests.filter((test) => test?.outcome === outcome).length;
  const untested = count(undefined) ? ` ${count(undefined)} cannot be tested.` : "";
  const tally = `Of the datasets' ${tests.length} figures, ${first} is better on ${count("wins")} and ${second} on ` +
    `${count("loses")}, with ${count("level")} not significant.${untested}`;
  byId("compare_verdict").textContent = tests.length > 1 ? tally : entries.length ? "" : "They share no dataset.";
}

/** `first` less `second`. A line lists each pair once, with the better model first. */
function testBetween(line, first, second) {
  const found = line.tests.find(([one, other]) => [one, other].every((model) => model === first || model === second));
  if (!found) return null;
  const [better, , gap, interval, p, isReal] = found;
  const outcome = !isReal ? "level" : better === first ? "wins" : "loses";
  if (better === first) return { gap, interval, p, outcome };
  return { gap: -gap, interval: interval && [-interval[1], -interval[0]], p, outcome };
}

function testRow({ line, scores, test }, first, second, reach) {
  const [title, subtitle] = line.isMean ? [line.label, line.subject] : [line.subject, line.label];
  const cells = [
    element("th", { scope: "row", className: "label" }, title, element("small", {}, subtitle)),
    ...scores.map(([, value, , marks]) => element("td", {},
      element("span", { className: "value" }, value, element("sup", {}, marks)))),
  ];
  if (!test) {
    const why = line.whyApart[scores[0][2]][scores[1][2]];
    const text = why ? `Not comparable: ${why}` : "No records to test";
    return element("tr", {}, cells, element("td", { colSpan: 4, className: "why" }, text));
  }
  const signed = (value) => (value < 0 ? "−" : value > 0 ? "+" : "") +
    Math.abs(value * line.scale).toFixed(line.scale === 100 ? 1 : 3);
  const at = (value) => 50 + (48 * value) / reach;
  const plot = line.scale !== 100 || !test.interval ? null : element("span", { className: "bar gap" },
    element("i", { className: "chance", style: "left:50%" }),
    element("i", { className: "whisker", style: `left:${at(test.interval[0])}%;right:${at(-test.interval[1])}%` }),
    element("i", { className: "dot", style: `left:${at(test.gap)}%` }));
  const verdicts = { wins: `${first} is better`, loses: `${second} is better`, level: "not significant" };
  return element("tr", { className: test.outcome }, cells,
    element("td", {}, signed(test.gap), element("small", {}, test.interval?.map(signed).join(" to ") ?? "")),
    element("td", { className: "plot" }, plot),
    element("td", {}, test.p < 0.001 ? "< 0.001" : test.p.toFixed(3)),
    element("td", { className: "outcome" }, verdicts[test.outcome]));
}
