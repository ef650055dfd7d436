/** Makes one thing for each key, and keeps it unless making it failed. */
export function once<Given extends [key: object, ...rest: unknown[]], Value>(
  make: (...given: Given) => Promise<Value>,
): (...given: Given) => Promise<Value> {
  const made = new WeakMap<object, Promise<Value>>();
  return (...given) => {
    const [key] = given;
    let value = made.get(key);
    if (!value) {
      value = make(...given);
      value.catch(() => made.delete(key));
      made.set(key, value);
    }
    return value;
  };
}
