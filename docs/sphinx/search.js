// How the search reads a query and ranks what it finds. Sphinx loads this after its own `splitQuery` and `Scorer`.

// One name can be written in several ways, as `T.Compose` and `minstats.transforms.Compose` are. No two modules give
// the same name to different things, so the search leaves the modules out.
const MODULES = /(^|\s)((minstats|ms|transforms|T|testing|data)\.)+(?=\w)/g;
const splitIntoWords = splitQuery;
splitQuery = (query) => splitIntoWords(query.replace(MODULES, "$1"));

const nameIn = (text) => splitQuery(text).join(".");

// Sphinx's own scores are whole numbers, so a fraction only breaks their ties.
Scorer.score = ([page, title, , , score, , kind]) => {
  const wanted = nameIn(new URLSearchParams(location.search).get("q"));
  // The entry that was asked for comes first. Its case tells `Sets` from `sets`.
  if (kind === "object" && nameIn(title) === wanted) return 100;
  if (kind === "object" && nameIn(title).toLowerCase() === wanted.toLowerCase()) return 50;
  // Of equal results, the most general page comes first, and that is the one in the fewest folders.
  const folders = page.split("/").length - 1;
  return score - folders / 10;
};
