// Words as the index holds them. In an encrypted store each is a keyed hash, which the database cannot stem.
import type { Cipher } from "../../encryption/cipher.js";
import { openDatabase } from "../../store/sqlite/driver.js";
import { searchedText } from "../citation.js";
import type { Memory } from "../memory.js";
import { termsOf } from "./terms.js";

const HASH_DIGITS = 16;

/** The text of the column `terms`. Hashes are sorted, which hides the order of the words. */
export function indexedTerms(cipher: Cipher, scope: string, memory: Memory): string {
  const words = termsOf([searchedText(memory), ...memory.tags].join(" "));
  return (
    cipher.encrypts
      ? stemsOf(words)
          .map((stem) => hashed(cipher, scope, stem))
          .sort()
      : words
  ).join(" ");
}

/** What to look for, to find a word in any of these scopes. */
export function spellingsOf(cipher: Cipher, scopes: readonly string[], word: string): string[] {
  if (!cipher.encrypts) return [word];
  const [stem = word] = stemsOf([word]);
  return scopes.map((scope) => hashed(cipher, scope, stem));
}

/**
 * A word's hash differs from scope to scope, or one user who saw the store could learn from their own memories what
 * another's say. Between a letter and a digit, it is one word to both databases, and neither stems it.
 */
function hashed(cipher: Cipher, scope: string, stem: string): string {
  return `t${cipher.hash("term", `${scope} ${stem}`).slice(-HASH_DIGITS)}0`;
}

let stemmer: ((text: string) => string[]) | undefined;

function stemsOf(words: readonly string[]): string[] {
  stemmer ??= openStemmer();
  return stemmer(words.join(" "));
}

/** The tokenizer of a SQLite store's own index, in a database that is only in memory. */
function openStemmer(): (text: string) => string[] {
  const database = openDatabase(":memory:");
  database.exec(`PRAGMA temp_store = MEMORY;
    CREATE VIRTUAL TABLE words USING fts5(text, tokenize = "porter unicode61 remove_diacritics 0 categories 'L* N* M*'");
    CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)`);
  const insert = database.prepare("INSERT INTO words VALUES (?)");
  const select = database.prepare("SELECT term FROM stems");
  return (text) => {
    database.exec("BEGIN");
    try {
      insert.run(text);
      return select.all().map(({ term }) => term);
    } finally {
      database.exec("ROLLBACK");
    }
  };
}
