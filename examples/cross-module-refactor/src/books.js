/** The catalogue. */
import { get, put } from './store.js';

export function addBook(isbn, title) {
  return new Promise((resolve, reject) => {
    put(`book:${isbn}`, { title, lentTo: null }, (error) => (error ? reject(error) : resolve()));
  });
}

export function findBook(isbn) {
  return new Promise((resolve) => {
    get(`book:${isbn}`, (error, book) => resolve(error ? null : book));
  });
}
