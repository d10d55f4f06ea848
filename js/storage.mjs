// Keeps downloaded files in the browser's Cache Storage, which exists only on HTTPS and on localhost.

const CACHE = "lowbit";

const openCache = () => globalThis.caches?.open(CACHE).catch(() => undefined);

async function download(url, onProgress) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot download ${url}: status ${response.status}`);
  const total = Number(response.headers.get("Content-Length"));
  let done = 0;
  const counter = new TransformStream({
    transform(bytes, output) {
      onProgress?.((done += bytes.length), total);
      output.enqueue(bytes);
    },
  });
  return new Response(response.body.pipeThrough(counter));
}

/** Returns {data, isNew}, where `data` is a Blob on the browser's disk. A download that breaks off leaves nothing. */
export async function fetchStored(url, { onProgress, onNotice }) {
  const cache = url.protocol.startsWith("http") ? await openCache() : undefined;
  const stored = await cache?.match(url);
  if (stored) return { data: await stored.blob(), isNew: false };
  if (cache) {
    try {
      await cache.put(url, await download(url, onProgress));
      return { data: await (await cache.match(url)).blob(), isNew: true };
    } catch (error) {
      if (error.name !== "QuotaExceededError") throw error;
      onNotice?.(`the browser's storage has no room for ${url}, so it will be downloaded each time`);
    }
  }
  return { data: await (await download(url, onProgress)).blob(), isNew: false };
}

export async function forget(url) {
  await (await openCache())?.delete(url);
}

export async function clearStorage() {
  await globalThis.caches?.delete(CACHE);
}
