// Reads CSV as programs write it: commas, no quotes, and one kind of cell in each column. formats/plain_csv.py calls this.
// The reference is formats/csv_file.py, which takes over at the first row that is not so plain.
#pragma once
#include "records.h"

enum CellKind { UNREAD, WHOLE, DECIMAL, WORD };

constexpr int MOST_WORDS = 32;
constexpr int SPARE_BYTES = 8;  // after the text, since it is compared eight bytes at a time

// `cells` has eight bytes a row: a whole number, a double, or a place among the words. `end` is of the last cell, from its row's start.
struct PlainColumn {
  long long* cells;
  long long kind, end, word_count;
  long long words[MOST_WORDS][2];  // where each begins in the text, and its length
};

// Each of these moves `at` to the end of its cell, and tells whether the cell is plain.

inline bool skip_cell(const char*& at) {
  while (*at != ',' && *at != '\n' && *at != '"' && *at != '\r') ++at;
  return true;
}

// It returns how many there are.
inline Index add_digits(const char*& at, Index& value) {
  const char* first = at;
  for (; unsigned(*at - '0') < 10; ++at) value = 10 * value + (*at - '0');
  return at - first;
}

inline bool read_whole(const char*& at, Index& cell) {
  const Index digits = add_digits(at, cell = 0);
  return 0 < digits && digits <= 18;
}

// Up to 15 digits it is the nearest double, since both the digits and the power are exact. A blank is NaN.
inline bool read_decimal(const char*& at, Index& cell) {
  static constexpr double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  double value = __builtin_nan("");
  if (*at != ',' && *at != '\n') {
    Index mantissa = 0, exponent = 0;
    const Index before = add_digits(at, mantissa), after = *at == '.' ? add_digits(++at, mantissa) : 0;
    if (*at == 'e' && at[1] == '-' && !read_whole(at += 2, exponent)) return false;
    if (!before || before + after > 18 || after + exponent > 22) return false;
    value = mantissa / POWERS[after + exponent];
  }
  __builtin_memcpy(&cell, &value, sizeof cell);
  return true;
}

inline bool read_word(const char*& at, Index& cell, const char* text, PlainColumn& column) {
  const char* first = at;
  skip_cell(at);
  for (cell = 0; cell < column.word_count; ++cell)
    if (column.words[cell][1] == at - first && !__builtin_memcmp(text + column.words[cell][0], first, at - first)) return true;
  if (cell == MOST_WORDS) return false;
  column.words[cell][0] = first - text, column.words[cell][1] = at - first, ++column.word_count;
  return true;
}

// How many bytes two rows begin with alike, up to about `most`.
inline Index bytes_alike(const char* one, const char* other, Index most) {
  Index count = 0;
  for (unsigned long long ours, theirs; count < most; count += 8) {
    __builtin_memcpy(&ours, one + count, 8), __builtin_memcpy(&theirs, other + count, 8);
    if (ours != theirs) return count + __builtin_ctzll(ours ^ theirs) / 8;
  }
  return count;
}

// The text ends with a line's end. It returns the count of rows, or -1 unless all are plain.
inline Index read_plain(const char* text, Index bytes, PlainColumn* columns, Index width) {
  Index row = 0;
  for (const char *at = text, *above = text; at < text + bytes; ++row) {
    // The rows of one message begin with the same cells, which need no second reading.
    const char* start = at;
    const Index alike = bytes_alike(start, above, min<Index>(start - above, text + bytes - start));
    for (PlainColumn* column = columns; column < columns + width; ++column) {
      Index cell = 0;
      if (column->end < alike) {
        at = start + column->end;
        if (column->kind != UNREAD) cell = column->cells[row - 1];
      } else if (!(column->kind == DECIMAL ? read_decimal(at, cell)
                   : column->kind == WORD  ? read_word(at, cell, text, *column)
                   : column->kind == WHOLE ? read_whole(at, cell)
                                           : skip_cell(at))) {
        return -1;
      }
      column->end = at - start;
      if (*at++ != (column + 1 < columns + width ? ',' : '\n')) return -1;
      if (column->kind != UNREAD) column->cells[row] = cell;
    }
    above = start;
  }
  return row;
}
