/**
 * Is like fetch, which cannot tell how much of a body it has sent.
 * @param {string} url @param {RequestInit} options @param {(bytes: number) => void} onSent
 * @returns {Promise<Response>}
 */
export const fetchWithProgress = (url, { method = "POST", headers, body, signal }, onSent) =>
  new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, url);
    new Headers(headers).forEach((value, name) => xhr.setRequestHeader(name, value));
    xhr.upload.onprogress = ({ loaded }) => onSent(loaded);
    xhr.onerror = () => reject(new TypeError("The request failed."));
    xhr.onabort = () => reject(signal?.reason);
    xhr.onload = () => {
      const response = new Response(xhr.response, { status: xhr.status, headers: { "Retry-After": xhr.getResponseHeader("Retry-After") ?? "" } });
      // It cannot be kept from following a redirect.
      resolve(xhr.responseURL === url ? response : Object.defineProperty(response, "type", { value: "opaqueredirect" }));
    };
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(/** @type {XMLHttpRequestBodyInit} */ (body));
  });
