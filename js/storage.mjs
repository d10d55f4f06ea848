// Keeps downloaded files in the browser's Cache Storage.

const CACHE = "lowbit";

/** The body as a Blob on the browser's disk. A download that breaks off leaves nothing. */
export async function fetchStored(url, onProgress) {
  // Cache Storage exists only on HTTPS and on localhost.
  const cache = await globalThis.caches?.open(CACHE);
  const stored = await cache?.match(url);
  if (stored) return stored.blob();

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
  const counted = new Response(response.body.pipeThrough(counter));
  if (!cache) return counted.blob();
  await cache.put(url, counted);
  return (await cache.match(url)).blob();
}

export async function clearStorage() {
  await globalThis.caches?.delete(CACHE);
}
