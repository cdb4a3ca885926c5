#include "dist/api/embedding/handover.h"

enum { TENSOR, ARRAY, PARTIES };

typedef struct parties {
    const tsr_handover *handover;
    tsr_backing *array;
    tsr_use uses[PARTIES];
} parties;

void tsr_handover_route(const tsr_handover *handover, tsr_mover *mover, const tsr_terminal *tensor,
                        const tsr_terminal *array)
{
    const bool into = handover->into_tensor;
    tsr_mover_route(mover, handover->tensor->dtype, into ? tensor : array, into ? array : tensor, 0, NULL);
}

static void route_parties(tsr_mover *mover, const void *argument)
{
    const parties *both = argument;
    const tsr_handover *handover = both->handover;
    const tsr_tensor *tensor = handover->tensor;
    const tsr_storage stored = tsr_store_storage(tensor->store, TSR_ON_DEVICE);
    tsr_layout *holders = tsr_layout_through(tensor->store->layout, &tensor->view, handover->options.order);
    handover->router(
        handover, mover,
        &(tsr_terminal){TENSOR, tsr_mover_boxes(mover, holders), tsr_storage_through(&stored, &tensor->view)},
        &(tsr_terminal){ARRAY, NULL, both->array->storage[TSR_ON_DEVICE]});
}

static tsr_status prepare_parties(parties *both, tsr_movement **movement)
{
    const tsr_handover *handover = both->handover;
    const tsr_tensor *tensor = handover->tensor;
    tsr_context *ctx = tensor->ctx;
    TSR_TRY(tsr_backing_adopt(ctx, tensor->dtype, handover->box, handover->data, &handover->options, &both->array));
    TSR_TRY(
        tsr_movement_create(ctx, &(tsr_movement_setup){ctx->device, PARTIES, false, route_parties, both}, movement));
    TSR_TRY(tsr_store_prepare(tensor->store, both->uses[TENSOR]));
    return tsr_backing_prepare(both->array, both->uses[ARRAY]);
}

static tsr_status move(const parties *both, tsr_movement *movement)
{
    tsr_status status =
        tsr_store_reach(both->handover->tensor->store, both->uses[TENSOR], tsr_movement_array(movement, TENSOR));
    if (status == TSR_OK)
        status = tsr_backing_reach(both->array, both->uses[ARRAY], tsr_movement_array(movement, ARRAY));
    status = tsr_movement_end(movement, tsr_movement_begin(movement, status));
    return status == TSR_OK ? tsr_backing_settle(both->array) : status;
}

tsr_status tsr_handover_run(const tsr_handover *handover)
{
    tsr_context *ctx = handover->tensor->ctx;
    const bool into = handover->into_tensor;
    parties both = {handover, .uses = {[TENSOR] = {TSR_ON_DEVICE, true, into}, [ARRAY] = {TSR_ON_DEVICE, into, !into}}};
    tsr_movement *movement = NULL;
    const char *call = into ? "a copy from the caller's array" : "a copy to the caller's array";
    tsr_backings_hold(ctx);
    tsr_status status = tsr_agree_in(ctx, prepare_parties(&both, &movement), call);
    const bool runs = status == TSR_OK && both.array && movement;
    if (runs) status = move(&both, movement);
    tsr_movement_release(movement);
    tsr_backing_release(both.array);
    status = tsr_backings_settle(ctx, status);
    return runs ? tsr_agree_in(ctx, status, call) : status;
}
