/* BNN-PYNQ's networks in plain C: what a good programmer writes with __builtin_popcountll.

   Every size is a constant once the helpers are inlined, so the compiler unrolls and vectorises
   as it likes. Bits are packed from bit 0 upwards, with one row of weights for each neuron.
   Feature maps are [y][x][channel]. bnn_peers.py prepares the parameters. */

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define COUNT __builtin_popcountll

typedef uint64_t word;

/* How a row meets its input: bits and 1-bit weights, ternary values and 1-bit or 2-bit weights. */
enum kind { W1A1, W1A2, W2A2 };

typedef struct {
  const word *positive; /* [neuron][word]. For the int8 layer, int16 weights [27][64]. */
  const word *nonzero;  /* [neuron][word], for 2-bit weights, of which none may be -2. */
  const int32_t *low;   /* What `score` has to exceed for a value of at least 0, */
  const int32_t *high;  /* and for +1. A layer that gives bits has only this. */
} layer;

/* A ternary vector is `set`, where it is +1, and `live`, where it is not 0. Bits have only `set`.
   The score is the dot product; for W1A1 it is minus the number of bits that differ. */
INLINE int score(enum kind kind, const word *set, const word *live, int alive, layer l, int neuron,
                 int words) {
  const word *positive = l.positive + neuron * words, *nonzero = l.nonzero + neuron * words;
  int differ = 0;
  for (int k = 0; k < words; k++) {
    word wrong = set[k] ^ positive[k];
    if (kind == W1A2) wrong &= live[k];
    if (kind == W2A2) {
      word both = live[k] & nonzero[k];
      alive += COUNT(both);
      wrong &= both;
    }
    differ += COUNT(wrong);
  }
  return kind == W1A1 ? -differ : alive - 2 * differ;
}

/* Layers give `above` (+1) and, if they are ternary, `reach` (0 or +1), which both pool by OR. */
INLINE int find_live(enum kind kind, const word *above, const word *reach, word *live, int words) {
  int alive = 0;
  for (int k = 0; kind != W1A1 && k < words; k++) {
    live[k] = above[k] | ~reach[k];
    if (kind == W1A2) alive += COUNT(live[k]);
  }
  return alive;
}

INLINE void dense(enum kind kind, int ternary, layer l, const word *above, const word *reach,
                  word *above_out, word *reach_out, int words, int neurons) {
  word live[36];
  int alive = find_live(kind, above, reach, live, words);
  for (int group = 0; group < neurons / 64; group++) {
    word highs = 0, lows = 0;
    for (int bit = 0; bit < 64; bit++) {
      int neuron = 64 * group + bit, sum = score(kind, above, live, alive, l, neuron, words);
      highs |= (word)(sum > l.high[neuron]) << bit;
      if (ternary) lows |= (word)(sum > l.low[neuron]) << bit;
    }
    above_out[group] = highs;
    if (ternary) reach_out[group] = lows;
  }
}

INLINE void lfc(enum kind kind, const layer *l, const word *in, word *out, long images) {
  int ternary = kind != W1A1;
  for (long i = 0; i < images; i++) {
    word a[2][16], b[2][16];
    dense(W1A1, ternary, l[0], in + 13 * i, 0, a[0], a[1], 13, 1024);
    dense(kind, ternary, l[1], a[0], a[1], b[0], b[1], 16, 1024);
    dense(kind, ternary, l[2], b[0], b[1], a[0], a[1], 16, 1024);
    dense(kind, 0, l[3], a[0], a[1], out + i, 0, 16, 64);
  }
}

typedef word map[2][30 * 30];

INLINE word exceeds(const int16_t *sums, const int32_t *limits) {
  uint8_t flags[64];
  word bits = 0, eight;
  for (int c = 0; c < 64; c++) flags[c] = sums[c] > limits[c];
  for (int c = 0; c < 64; c += 8) {
    memcpy(&eight, flags + c, 8);
    bits |= (eight * 0x0102040810204080 >> 56) << c;
  }
  return bits;
}

INLINE void first_layer(int ternary, layer l, const int8_t *pixels, map out) {
  const int16_t *weights = (const int16_t *)l.positive;
  for (int y = 0; y < 30; y++)
    for (int x = 0; x < 30; x++) {
      int16_t sums[64] = {0};
      for (int ky = 0; ky < 3; ky++)
        for (int k = 0; k < 9; k++) {
          int16_t pixel = pixels[((y + ky) * 32 + x) * 3 + k];
          for (int c = 0; c < 64; c++) sums[c] += pixel * weights[(ky * 9 + k) * 64 + c];
        }
      out[0][30 * y + x] = exceeds(sums, l.high);
      if (ternary) out[1][30 * y + x] = exceeds(sums, l.low);
    }
}

/* 3 x 3, from `size` x `size` pixels of `depth` words each. */
INLINE void convolve(enum kind kind, layer l, map in, map out, int size, int depth, int neurons,
                     int pool) {
  int planes = kind == W1A1 ? 1 : 2, side = (size - 2) / pool, words = neurons / 64;
  for (int p = 0; p < planes; p++) memset(out[p], 0, side * side * words * sizeof(word));
  for (int y = 0; y < size - 2; y++)
    for (int x = 0; x < size - 2; x++) {
      word window[2][36], pixel[2][4];
      for (int p = 0; p < planes; p++)
        for (int ky = 0; ky < 3; ky++)
          for (int k = 0; k < 3 * depth; k++)
            window[p][3 * depth * ky + k] = in[p][((y + ky) * size + x) * depth + k];
      dense(kind, planes - 1, l, window[0], window[1], pixel[0], pixel[1], 9 * depth, neurons);
      for (int p = 0; p < planes; p++)
        for (int k = 0; k < words; k++) out[p][(y / pool * side + x / pool) * words + k] |= pixel[p][k];
    }
}

INLINE void cnv(enum kind kind, const layer *l, const int8_t *in, int16_t *out, long images) {
  int ternary = kind != W1A1;
  for (long i = 0; i < images; i++) {
    map a, b;
    word live[8];
    first_layer(ternary, l[0], in + 3072 * i, a);
    convolve(kind, l[1], a, b, 30, 1, 64, 2);
    convolve(kind, l[2], b, a, 14, 1, 128, 1);
    convolve(kind, l[3], a, b, 12, 2, 128, 2);
    convolve(kind, l[4], b, a, 5, 2, 256, 1);
    convolve(kind, l[5], a, b, 3, 4, 256, 1);
    dense(kind, ternary, l[6], b[0], b[1], a[0], a[1], 4, 512);
    dense(kind, ternary, l[7], a[0], a[1], b[0], b[1], 8, 512);
    int alive = find_live(kind, b[0], b[1], live, 8);
    for (int neuron = 0; neuron < 64; neuron++)
      out[64 * i + neuron] = score(kind, b[0], live, alive, l[8], neuron, 8) + (ternary ? 0 : 512);
  }
}

void lfcW1A1(const layer *l, const word *in, word *out, long n) { lfc(W1A1, l, in, out, n); }
void lfcW1A2(const layer *l, const word *in, word *out, long n) { lfc(W1A2, l, in, out, n); }
void cnvW1A1(const layer *l, const int8_t *in, int16_t *out, long n) { cnv(W1A1, l, in, out, n); }
void cnvW2A2(const layer *l, const int8_t *in, int16_t *out, long n) { cnv(W2A2, l, in, out, n); }
