// The gallery of right and wrong samples.

section("samples", (samples) => {
  const keys = ["task", "model", "dataset", "result"];
  const search = byId("samples_search");

  function show() {
    let chosen = samples;
    for (const key of keys) {
      const select = byId(`samples_${key}`);
      // Only the task narrows the other lists, so that no choice is undone by a later one.
      const task = key === "task" || key === "result" ? "" : byId("samples_task").value;
      const values = distinct(samples.filter((one) => !task || one.task === task).map((one) => one[key]));
      setOptions(select, [["", "All"], ...values]);
      if (select.value) chosen = chosen.filter((sample) => sample[key] === select.value);
    }
    const matches = searchFor(search.value);
    chosen = chosen.filter(({ file, fields }) => matches([file, ...fields.map(([, text]) => text)]));
    setCards(byId("samples_list"), counted(chosen.length, "sample"), chosen, (sample) => card(
      sample.picture, `A sample that ${sample.model} got ${sample.result === "correct" ? "right" : "wrong"}`,
      `${sample.task} · ${sample.dataset} · ${sample.file}`,
      verdictOf(sample.model, sample.result === "correct"), fieldList(sample.fields)));
  }

  for (const key of keys) byId(`samples_${key}`).onchange = show;
  search.oninput = show;
  show();
});
