/** Lending and taking back. */
import { get, put } from './store.js';

export function lend(isbn, member) {
  return new Promise((resolve, reject) => {
    get(`book:${isbn}`, (error, book) => {
      if (error) return reject(error);
      if (book.lentTo) return reject(new Error(`already lent: ${isbn}`));
      put(`book:${isbn}`, { ...book, lentTo: member }, (failure) => (failure ? reject(failure) : resolve()));
    });
  });
}

export function takeBack(isbn) {
  return new Promise((resolve, reject) => {
    get(`book:${isbn}`, (error, book) => {
      if (error) return reject(error);
      put(`book:${isbn}`, { ...book, lentTo: null }, (failure) => (failure ? reject(failure) : resolve(book.lentTo)));
    });
  });
}
