// The changes of wording that fool a model most.

section("swaps", (entries) => {
  const keys = ["task", "model", "dataset"];

  function show() {
    let chosen = entries;
    for (const key of keys) {
      const select = byId(`swaps_${key}`);
      setOptions(select, distinct(chosen.map((entry) => entry[key])).map((value) => [value, value || "All"]));
      chosen = chosen.filter((entry) => entry[key] === select.value);
    }
    const rows = chosen[0].swaps.map(([trueWords, falseWords, fooled, tried]) => element("tr", {},
      words(trueWords, ""), words(falseWords, "false"),
      [fooled, tried].map((count) => element("td", {}, count.toLocaleString("en"))),
      element("td", {}, `${Math.round((100 * fooled) / tried)}%`),
      element("td", { className: "plot" }, element("span", { className: "bar" },
        element("i", { className: "fill", style: `width:${(100 * fooled) / tried}%` })))));
    setTable(
      byId("swaps_table"),
      [["True caption has", "text"], ["False caption has", "text"], ["Fooled"], ["Out of"], ["Rate"], ["", "plot"]],
      rows.length ? rows : element("tr", {}, element("td", { colSpan: 6, className: "why" }, "None fooled it.")));
  }

  function words(text, className) {
    return element("td", { className: "text" },
      text ? element("mark", { className }, text) : element("span", { className: "quiet" }, "(nothing)"));
  }

  byId("swaps_task").parentElement.hidden = distinct(entries.map(({ task }) => task)).length === 1;
  for (const key of keys) byId(`swaps_${key}`).onchange = show;
  show();
});
