import { useEffect, useState } from "preact/hooks";

/** An address such as `#/namespaces/payments?env=prod`. It is all in the fragment, so it works from a file. */
export interface Route {
  readonly view: string;
  readonly name: string;
  readonly query: Readonly<Record<string, string | undefined>>;
}

export function routeAddress(view: string, name = "", query: Route["query"] = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []));
  const path = [view, ...(name ? name.split("/") : [])].map(encodeURIComponent).join("/");
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  const [view = "", ...name] = decoded(path).split("/");
  return { view, name: name.join("/"), query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
