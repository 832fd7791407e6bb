// Requests to the server. The page's address holds the secret, so these are relative to it.

/** Throws an Error whose message is for the user, with the response's `status` if there is one. */
export async function post(path, content = {}, keepalive = false) {
  const body = JSON.stringify(content), headers = { "Content-Type": "application/json" };
  // With keepalive, a request outlives its tab. Browsers allow those 64 KB in all.
  const response = await fetch(path, { method: "POST", headers, body, keepalive: keepalive && body.length < 16_000 })
    .catch(() => Promise.reject(new Error("sparse-cmr3d review is not running")));
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { status: response.status });
}
