// Swaps in the parts that changed. The filter and the scrolling box stay, and so keep their state.
const EVERY_MS = 1000, PATIENCE_MS = 30000;
const element = (id) => document.getElementById(id);
const shown = {};

function filter() {
  const wanted = element("filter").value.trim().toLowerCase(), rows = [...element("rows").rows];
  for (const row of rows) {
    const [name, health] = row.cells;
    row.hidden = !`${name.textContent} ${health.textContent}`.toLowerCase().includes(wanted);
  }
  element("count").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

async function refresh() {
  let problem = "";
  try {
    const answer = await fetch("parts", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (answer.ok) {
      for (const [id, html] of Object.entries(await answer.json())) {
        if (shown[id] !== html) element(id).innerHTML = shown[id] = html; // escaped by the server
      }
      filter();
    } else {
      problem = `The page cannot be drawn: ${await answer.text()}`;
    }
  } catch {
    problem = "The run has ended, or its server does not answer. This is the last that was seen.";
  }
  Object.assign(element("lost"), { textContent: problem, hidden: !problem });
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, EVERY_MS);
}

element("filter").addEventListener("input", filter);
poll();
