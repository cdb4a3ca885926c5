/* Choosing the order in which a contraction of many operands multiplies them. */
#ifndef TSR_SRC_GRAPH_COMPOSE_ORDER_H
#define TSR_SRC_GRAPH_COMPOSE_ORDER_H

#include <stdbool.h>
#include <stdint.h>

/* Multiply operands `left` and `right`. The product keeps the labels in `kept`, and takes the place of `left`. */
typedef struct tsr_pairing {
    int left, right;
    uint64_t kept;
} tsr_pairing;

/* Fill in the `count - 1` pairings of up to 64 operands, each given as its set of labels. The order costs the fewest
 * multiplications and stored elements for up to 8 operands. More are first brought down to 8 greedily.
 * False if no order was found whose products all have at most TSR_MAX_NDIM labels. */
bool tsr_order_pairs(int count, const uint64_t *operands, uint64_t output, const int64_t *extent,
                     tsr_pairing *pairings);

#endif
