// The paper's table as LaTeX, laid out as latex.py lays out the files. A test holds the two equal.

function latex(sheet, escapes) {
  const [PAGE, SHRUNK_PAGE, ONE_OF_TWO_COLUMNS, GAP] = [345, 620, 225, 8];
  const [TEXT, CHANGE, TINY, WIDEST_NAME, WIDEST_HEADING] = [9, 7.6, 6.6, 110, 54];
  const [PAGE_LINES, LEAST_LINES, LETTERS_A_LINE] = [44, 20, 85];
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const oneLine = (text) => text.replace(/[\p{Cc}\u2028\u2029]/gu, (letter) => (/\s/.test(letter) ? " " : "\ufffd"));
  const escape = (text) => [...oneLine(text)].map((letter) => escapes[letter] ?? letter).join("");
  const em = (letter) => (/[ .,:;!'il()[\]-]/.test(letter) ? 40 : /[0-9–a-ln-vx-z]/.test(letter) ? 58
    : /[A-LN-VX-Z]/.test(letter) ? 82 : 106);
  const width = (text, size) => Math.ceil((size * sum([...text].map(em))) / 100);

  function wrapped(text, size, limit) {
    const lines = [""];
    for (const word of text.match(/[^ _/-]+[ _/-]?|[ _/-]/g) ?? []) {
      for (const piece of width(word.trimEnd(), size) <= limit * 1.5 ? [word] : word) {
        if (lines.at(-1) && width((lines.at(-1) + piece).trimEnd(), size) > limit) lines.push("");
        lines[lines.length - 1] += piece;
      }
    }
    return lines.map((line) => line.trim());
  }

  function runs(sizes, room) {
    const found = [[]];
    sizes.forEach((size, index) => {
      if (found.at(-1).length && sum(found.at(-1).map((at) => sizes[at])) + size > room) found.push([]);
      found.at(-1).push(index);
    });
    return found;
  }

  const prose = (text) => oneLine(text).split(" ")
    .map((word) => wrapped(word, TEXT, 150).map(escape).join("\\allowbreak{}")).join(" ");
  const parts = ({ signs = "", change = "", bold = false }, texts, smalls) => [
    ...texts.map((text) => [
      (bold ? `\\textbf{${escape(text)}}` : escape(text)) + (signs && `\\textsuperscript{${escape(signs)}}`),
      width(text, TEXT + bold) + width(signs, TEXT),
    ]),
    ...smalls.filter(Boolean).map((small) => [`{\\tiny ${escape(small)}}`, width(small, TINY)]),
    ...(change ? [[`{\\scriptsize ${escape(change)}}`, width(change, CHANGE)]] : []),
  ];
  const inline = (own) => [[own.map(([text]) => text).join(" "), sum(own.map(([, size]) => size + 4)) - 4]];
  const stacked = (cell, limit) => parts(cell, wrapped(cell.text, TEXT, limit), wrapped(cell.small ?? "", TINY, limit));
  const widthsOf = (rows) => rows[0].map((_, at) => GAP + Math.max(...rows.flatMap((row) => row[at].map(([, size]) => size))));
  function linesOf(row, fromBelow) {
    const height = Math.max(...row.map((stack) => stack.length));
    const gap = (at) => (at < height - 1 ? "[-2pt]" : at ? "[1pt]" : "");
    return Array.from({ length: height }, (_, at) => `${row.map(
      (stack) => stack[fromBelow ? at - height + stack.length : at]?.[0] ?? "").join(" & ")} \\\\${gap(at)}`);
  }

  const rows = [sheet.header, ...sheet.blocks.flat()];
  let stacks = rows.map((row) => row.map((cell) => inline(parts(cell, [cell.text], [cell.small]))));
  if (sum(widthsOf(stacks)) > PAGE) {
    stacks = rows.map((row) => row.map((cell, at) => stacked(cell, at ? WIDEST_HEADING : WIDEST_NAME)));
  }
  const [widths, legend] = [widthsOf(stacks), sheet.legend.join(" ")];
  const shrinks = sum(widths) > PAGE;
  let room = Math.max(LEAST_LINES, PAGE_LINES - Math.floor([...legend].length / LETTERS_A_LINE));
  if (shrinks) room = Math.max(room, Math.floor((room * 0.7 * Math.min(sum(widths), SHRUNK_PAGE)) / PAGE));
  const ruled = sheet.blocks.flatMap((block) => block.map((_, at) => at === 0));
  const tabulars = runs(widths.slice(1), SHRUNK_PAGE - widths[0]).flatMap((columns) => {
    const [header, ...body] = stacks.map((row, index) => linesOf([row[0], ...columns.map((at) => row[at + 1])], index === 0));
    return runs(body.map((lines) => lines.length), room - header.length).map((part) => [
      ...(shrinks ? ["\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%"] : []),
      `\\begin{tabular}{l${"r".repeat(columns.length)}}`, "\\toprule", ...header,
      ...part.flatMap((at) => [...(ruled[at] || at === part[0] ? ["\\midrule"] : []), ...body[at]]),
      "\\bottomrule", `\\end{tabular}${shrinks ? "}" : ""}\\par\\medskip`,
    ]);
  });
  const floats = runs(tabulars.map((tabular) => tabular.length - 3), room);
  const kind = sum(widths) > ONE_OF_TWO_COLUMNS ? "table*" : "table";
  return [`% Needs \\usepackage{booktabs${shrinks ? ",graphicx" : ""}}.`, ...floats.flatMap((own, index) => [
    `\\begin{${kind}}`, "\\centering\\small\\sloppy\\setlength{\\tabcolsep}{4pt}",
    `\\caption{${prose(sheet.heading + (floats.length > 1 ? `, part ${index + 1} of ${floats.length}` : ""))}}\\smallskip`,
    ...own.flatMap((at) => tabulars[at]),
    `\\parbox{\\linewidth}{\\raggedright\\footnotesize ${prose(legend)}}`, `\\end{${kind}}`,
  ]), ""].join("\n");
}
