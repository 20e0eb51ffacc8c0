#define _XOPEN_SOURCE 700

#include "gf_classifier.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#if GF_HAS_CLASSES

#define NICENESS 10

static int classify(gf_classifier *self) {
    const gf_batch *batch = &self->batch;
    const uint32_t side = self->onnx.side;
    float crop_logits[GF_MAX_LOOKS * GF_CLASSES], patch_logits[GF_MAX_LOOKS * GF_CLASSES], *crop = self->crops;
    uint32_t i;
    for (i = 0; i < batch->count; i++) {
        const int32_t view = batch->views[i];
        if (view < 0) continue;
        gf_crop(self->pictures[view], self->views[view].width, self->views[view].height, batch->boxes[i], side, crop);
        crop += 3 * (size_t)side * side;
    }
    if (!gf_onnx_run(&self->onnx, &self->batch, self->crops, crop_logits, patch_logits)) return 0;
    pthread_mutex_lock(&self->lock);
    gf_absorb(&self->book, batch, crop_logits, patch_logits);
    pthread_mutex_unlock(&self->lock);
    return 1;
}

static void *work(void *context) {
    gf_classifier *self = context;
    int working = 1;
    setpriority(PRIO_PROCESS, 0, NICENESS); /* on Linux, of this thread alone */
    while (working) {
        pthread_mutex_lock(&self->lock);
        while (!self->busy && !self->stopping) pthread_cond_wait(&self->changed, &self->lock);
        working = !self->stopping;
        pthread_mutex_unlock(&self->lock);
        if (working && !(working = classify(self))) fprintf(stderr, "the classifier stopped: %s\n", self->onnx.error);
        pthread_mutex_lock(&self->lock);
        self->busy = !working;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static void sight_of(const gf_classifier *self, const gf_edge *edge, gf_sight *sight) {
    sight->cells = edge->grid;
    sight->cell_bytes = GF_CELL_BYTES;
    sight->width = GF_WIDTH;
    sight->height = GF_HEIGHT;
    sight->resolution = (float)GF_RESOLUTION_UM / 1e6f;
    sight->object_count = gf_objects(&edge->tracker, &sight->objects);
    sight->views = self->views;
    sight->view_count = self->whole_pictures;
    sight->time_us = edge->frame.time_us;
}

static void expect_picture(gf_classifier *self, const uint8_t *body) {
    gf_view *view;
    uint8_t *room;
    self->awaited_bytes = self->received_bytes = 0;
    if (self->whole_pictures == GF_MAX_CAMERAS) return;
    view = memcpy(&self->views[self->whole_pictures], body, sizeof *view);
    if (view->width - 1 >= GF_MAX_IMAGE_SIDE || view->height - 1 >= GF_MAX_IMAGE_SIDE ||
        view->width * view->height > GF_WIRE_MAX_PIXELS)
        return;
    if (!(room = realloc(self->pictures[self->whole_pictures], 3 * (size_t)view->width * view->height))) return;
    self->pictures[self->whole_pictures] = room;
    self->awaited_bytes = 3 * (size_t)view->width * view->height;
}

static void take_pixels(gf_classifier *self, const uint8_t *body, size_t size) {
    gf_wire_pixels piece;
    memcpy(&piece, body, sizeof piece);
    size -= sizeof piece;
    if (piece.offset != self->received_bytes || self->received_bytes + size > self->awaited_bytes)
        self->awaited_bytes = 0;
    if (!self->awaited_bytes) return;
    memcpy(self->pictures[self->whole_pictures] + self->received_bytes, body + sizeof piece, size);
    if ((self->received_bytes += size) < self->awaited_bytes) return;
    self->whole_pictures++;
    self->awaited_bytes = 0;
}

static void look(gf_classifier *self, const gf_edge *edge) {
    gf_sight sight;
    sight_of(self, edge, &sight);
    self->busy = gf_choose_looks(&self->book, &sight, &self->batch) > 0;
    if (self->busy) pthread_cond_signal(&self->changed);
}

static void take(void *context, const gf_edge *edge, uint16_t kind, const uint8_t *body, size_t size) {
    gf_classifier *self = context;
    pthread_mutex_lock(&self->lock);
    if (self->busy || self->picture_frame != edge->finished) self->awaited_bytes = self->whole_pictures = 0;
    self->picture_frame = edge->finished;
    if (!self->busy) {
        if (kind == GF_WIRE_PICTURE) expect_picture(self, body);
        else if (kind == GF_WIRE_PIXELS) take_pixels(self, body, size);
        else look(self, edge);
    }
    pthread_mutex_unlock(&self->lock);
}

static uint32_t classes(void *context, const gf_edge *edge, const gf_class **found) {
    gf_classifier *self = context;
    gf_sight sight;
    uint32_t count;
    sight_of(self, edge, &sight);
    pthread_mutex_lock(&self->lock);
    count = gf_track_classes(&self->book, &sight, self->classes);
    pthread_mutex_unlock(&self->lock);
    *found = self->classes;
    return count;
}

static void forget(void *context) {
    gf_classifier *self = context;
    pthread_mutex_lock(&self->lock);
    self->book.count = 0;
    pthread_mutex_unlock(&self->lock);
}

gf_onnx_status gf_classifier_start(gf_classifier *self, const char *library, const char *model) {
    const gf_onnx_status status = gf_onnx_open(&self->onnx, library, model);
    if (status != GF_ONNX_READY) return status;
    self->hooks.take = take;
    self->hooks.classes = classes;
    self->hooks.forget = forget;
    self->hooks.context = self;
    self->hooks.provider = self->onnx.provider;
    self->crops = calloc(GF_MAX_LOOKS * 3 * (size_t)self->onnx.side * self->onnx.side, sizeof *self->crops);
    if (self->crops && !pthread_mutex_init(&self->lock, NULL) && !pthread_cond_init(&self->changed, NULL) &&
        !pthread_create(&self->thread, NULL, work, self))
        return GF_ONNX_READY;
    gf_onnx_close(&self->onnx);
    free(self->crops);
    snprintf(self->onnx.error, sizeof self->onnx.error, "no memory or thread is left for it");
    return GF_ONNX_NO_RUNTIME;
}

int gf_classifier_try(gf_classifier *self) {
    self->batch.count = 0;
    self->batch.crop_count = self->batch.patch_count = 1;
    return classify(self);
}

int gf_classifier_stop(gf_classifier *self) {
    uint32_t i;
    int busy;
    pthread_mutex_lock(&self->lock);
    self->stopping = 1;
    busy = self->busy;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (busy) return 0;
    pthread_join(self->thread, NULL);
    gf_onnx_close(&self->onnx);
    for (i = 0; i < GF_MAX_CAMERAS; i++) free(self->pictures[i]);
    free(self->crops);
    return 1;
}

#endif
