// For each address, what its page holds.
async (addresses) => {
  const contents = {};
  for (const address of addresses) {
    const response = await fetch(address);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const all = (selector, within = page) => [...within.querySelectorAll(selector)];
    const target = (link) => link && new URL(link.getAttribute("href"), address).href;
    const article = page.querySelector("article");
    article.querySelector("h1")?.remove();
    all(".linenos").forEach((number) => number.remove());
    contents[address] = {
      has_text: article.textContent.trim() !== "",
      anchors: all("[id]").map((element) => element.id),
      links: [...new Set(all("a[href]").map(target))],
      lines: all("[id^=line-]").map((line) => line.textContent),
      pictures: all("img", article).map((picture) => ({
        file: new URL(picture.getAttribute("src"), address).href,
        alt: picture.alt,
        link: target(picture.closest("a")),
      })),
      entries: all("dt.py[id]").map((entry) => ({
        name: entry.id,
        source: target(entry.querySelector("a:has(.viewcode-link)")),
      })),
    };
  }
  return contents;
}
