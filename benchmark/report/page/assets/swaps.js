// The changes of wording that fool a model most.

section("swaps", ["swaps_", "sort_swaps"], (entries) => {
  let chosen = entries;
  for (const key of ["task", "model", "dataset"]) {
    const values = distinct(chosen.map((entry) => entry[key])).sort(naturally);
    const value = setOptions(`swaps_${key}`, values.map((one) => [one, one || "All"]), key === "dataset" ? "" : chosen[0][key]);
    chosen = chosen.filter((entry) => entry[key] === value);
  }
  byId("swaps_task").parentElement.hidden = byId("swaps_task").length === 1;
  const words = (text, className) => element("td", { className: "text" },
    text ? element("mark", { className }, text) : element("span", { className: "quiet" }, "(nothing)"));
  const rows = chosen[0].swaps.map(([trueWords, falseWords, fooled, tried]) => element("tr", {},
    words(trueWords, ""), words(falseWords, "false"),
    [fooled, tried].map((count) => numberCell(count, count.toLocaleString("en"))),
    numberCell(fooled / tried, `${Math.round((100 * fooled) / tried)}%`),
    element("td", { className: "plot" }, element("span", { className: "bar" },
      element("i", { className: "fill", style: `width:${(100 * fooled) / tried}%` })))));
  setTable(
    byId("swaps_table"),
    [["True caption has", "text"], ["False caption has", "text"], ["Fooled"], ["Out of"], ["Rate"], ["", "plot"]],
    rows.length ? rows : element("tr", {}, element("td", { colSpan: 6, className: "why" }, "None fooled it.")));
});
