// random_program SEED ROUNDS: a random legal MPI program whose payloads say which message they are.
// Each rank writes what it truly received to truth-SEED-RANK, one message to a line:
//     sender,send_ordinal,receiver,receive_ordinal,tag,bytes
//
// Why it cannot deadlock: in a round, an "early" rank posts all its receives before anything that
// blocks, and only messages to early ranks use blocking sends. Other ranks receive in any manner,
// but only after their last send. Wildcards are drawn so that every receive is left a message.
#include "case.h"

#define IGNORE MPI_STATUS_IGNORE
enum { MAX_RANKS = 16, MESSAGES = 40, MAX_OPERATIONS = 4096, MAX_BYTES = 70000, TAGS = 3 };
enum { RING_TAG = TAGS, UNSENT_TAG };
enum { THE_WORLD, DUPLICATE, SHUFFLED, SAME_PARITY, OTHER_PARITY, COMMUNICATORS };

typedef struct { int sender, ordinal, tag, bytes; } Identity;
typedef struct { int sender, receiver, communicator, tag, taken; } Planned;
typedef struct { int communicator, peer, tag; } Address;
typedef struct {
    Identity *data;
    MPI_Request request;
    MPI_Message message;
    int receive_ordinal; // -1 for a send
    int persistent, mode, bytes, in_use, probed;
    Address address;
} Operation;

static MPI_Comm communicators[COMMUNICATORS];
static Operation operations[MAX_OPERATIONS];
static int operation_count, sends_posted, receives_posted;
static FILE *truth;

// All ranks draw the same from `common`.
static unsigned long long common, own;
static int draw(unsigned long long *state, int choices) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*state >> 33) % choices;
}

static void make_communicators(void) {
    communicators[THE_WORLD] = WORLD;
    MPI_Comm_dup(WORLD, &communicators[DUPLICATE]);
    MPI_Comm_split(WORLD, 0, draw(&own, 100), &communicators[SHUFFLED]);
    MPI_Comm_split(WORLD, rank % 2, rank < 2 ? -1 : draw(&own, 100), &communicators[SAME_PARITY]);
    MPI_Intercomm_create(communicators[SAME_PARITY], 0, WORLD, 1 - rank % 2, 77, &communicators[OTHER_PARITY]);
}

static void free_communicators(void) {
    for (int i = 0; i < operation_count; i++) {
        if (operations[i].persistent) MPI_Request_free(&operations[i].request);
        free(operations[i].data);
    }
    operation_count = 0;
    for (int i = DUPLICATE; i < COMMUNICATORS; i++) MPI_Comm_free(&communicators[i]);
}

static int local_rank(int communicator, int world_rank) {
    MPI_Group world, group;
    int local;
    MPI_Comm_group(WORLD, &world);
    (communicator == OTHER_PARITY ? MPI_Comm_remote_group : MPI_Comm_group)(communicators[communicator], &group);
    MPI_Group_translate_ranks(world, 1, &world_rank, group, &local);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    return local;
}

// A persistent operation that was made for the same purpose, or else a new one.
static Operation *operation(Address address, int persistent, int mode, int bytes) {
    Operation *found = operations;
    for (; found < operations + operation_count; found++) {
        Address at = found->address;
        if (persistent && found->persistent && !found->in_use && found->mode == mode &&
            at.communicator == address.communicator && at.peer == address.peer && at.tag == address.tag)
            break;
    }
    if (found == operations + operation_count)
        operations[operation_count++] = (Operation){
            .data = calloc(1, bytes), .request = MPI_REQUEST_NULL, .receive_ordinal = -1,
            .persistent = persistent, .mode = mode, .bytes = bytes, .address = address};
    found->in_use = 1;
    return found;
}

static void send_one(Planned message, int may_block, int is_ready) {
    enum { STANDARD, SYNCHRONOUS, BUFFERED, READY };
    enum { IMMEDIATE, PERSISTENT, BLOCKING };
    static const int sizes[] = {16, 16, 16, 24, 1000, MAX_BYTES};
    int mode = draw(&own, is_ready ? 4 : 3), form = draw(&own, may_block || mode == BUFFERED ? 3 : 2);
    Address to = {message.communicator, local_rank(message.communicator, message.receiver), message.tag};
    // Open MPI 4.1 delivers wrong data when a large persistent buffered send is started again.
    int bytes = sizes[draw(&own, form == PERSISTENT && mode == BUFFERED ? 4 : 6)];
    Operation *it = operation(to, form == PERSISTENT, mode, bytes);
    MPI_Comm comm = communicators[to.communicator];
    *it->data = (Identity){rank, sends_posted++, to.tag, it->bytes};

    typedef int (*Blocking)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int (*WithRequest)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    Blocking blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    WithRequest with_request[][4] = {{MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
                                     {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init}};
    if (form == BLOCKING) blocking[mode](it->data, it->bytes, MPI_BYTE, to.peer, to.tag, comm);
    else if (it->request == MPI_REQUEST_NULL)
        with_request[form][mode](it->data, it->bytes, MPI_BYTE, to.peer, to.tag, comm, &it->request);
    if (form == PERSISTENT) MPI_Start(&it->request);
    // MPICH 4.0 over UCX hangs or crashes after a send to the same rank is freed while active.
    if (form == IMMEDIATE && message.receiver != rank && draw(&own, 8) == 0) MPI_Request_free(&it->request);
}

static void receive_one(Address from, int may_block) {
    enum { IMMEDIATE, PERSISTENT, BLOCKING, PROBE, POLL, MATCHED_PROBE, MATCHED_POLL, FORMS };
    int form = draw(&own, may_block ? FORMS : BLOCKING), found = 0;
    Operation *it = operation(from, form == PERSISTENT, -1, MAX_BYTES);
    MPI_Comm comm = communicators[from.communicator];
    MPI_Status status = {.MPI_SOURCE = from.peer, .MPI_TAG = from.tag}, *wanted = draw(&own, 2) ? &status : IGNORE;
    it->receive_ordinal = receives_posted++;
    it->probed = form >= MATCHED_PROBE;

    if (form == IMMEDIATE) MPI_Irecv(it->data, MAX_BYTES, MPI_BYTE, from.peer, from.tag, comm, &it->request);
    if (form == PERSISTENT && it->request == MPI_REQUEST_NULL)
        MPI_Recv_init(it->data, MAX_BYTES, MPI_BYTE, from.peer, from.tag, comm, &it->request);
    if (form == PERSISTENT) MPI_Startall(1, &it->request);
    if (form == PROBE) MPI_Probe(from.peer, from.tag, comm, wanted);
    while (form == POLL && !found) MPI_Iprobe(from.peer, from.tag, comm, &found, wanted);
    if (form == BLOCKING || form == PROBE || form == POLL)
        MPI_Recv(it->data, MAX_BYTES, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, comm, wanted);
    if (form == MATCHED_PROBE) MPI_Mprobe(from.peer, from.tag, comm, &it->message, wanted);
    while (form == MATCHED_POLL && !found) MPI_Improbe(from.peer, from.tag, comm, &found, &it->message, wanted);
}

// Calls that move no message, and must not shift the pairing of those that do.
static void distract(void) {
    MPI_Request request;
    int nothing = 0, kind = draw(&own, 12);
    if (kind == 0) MPI_Isend(&nothing, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    if (kind == 1) MPI_Irecv(&nothing, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    if (kind == 2) {
        MPI_Irecv(&nothing, 1, MPI_INT, MPI_ANY_SOURCE, UNSENT_TAG, WORLD, &request);
        MPI_Cancel(&request);
        receives_posted++;
    }
    if (kind <= 2) MPI_Wait(&request, IGNORE);
}

// Picks the pattern of the next receive. A wildcard that could take either of two messages leaves
// it unknown which is left, so from then on its tag, or every tag, is `blurred` and needs wildcards.
static Address next_pattern(Planned *plan, Planned *message, int blurred[TAGS + 1]) {
    int any_source = draw(&own, 3) == 0 || blurred[message->tag] || blurred[TAGS];
    int any_tag = draw(&own, 3) == 0 || blurred[TAGS], is_first = 1, has_rivals = 0, some_blurred = 0;
    for (Planned *other = plan; other < plan + MESSAGES; other++) {
        if (other->taken || other->receiver != rank || other->communicator != message->communicator) continue;
        if (other->sender == message->sender && other->tag == message->tag && other < message) message = other;
    }
    for (Planned *other = plan; other < plan + MESSAGES; other++) {
        if (other->taken || other->receiver != rank || other->communicator != message->communicator) continue;
        is_first &= other->sender != message->sender || other >= message;
        some_blurred |= blurred[other->tag];
    }
    if (!blurred[TAGS] && (!is_first || some_blurred)) any_tag = 0;
    for (Planned *other = plan; other < plan + MESSAGES; other++)
        has_rivals |= !other->taken && other->receiver == rank && other->communicator == message->communicator &&
                      other->sender != message->sender && (any_tag || other->tag == message->tag);
    if (any_source && has_rivals) blurred[any_tag ? TAGS : message->tag] = 1;
    message->taken = 1;
    return (Address){message->communicator,
                     any_source ? MPI_ANY_SOURCE : local_rank(message->communicator, message->sender),
                     any_tag ? MPI_ANY_TAG : message->tag};
}

static void receive_all(Planned *plan, int may_block) {
    int blurred[COMMUNICATORS][TAGS + 1] = {{0}}, left = 0;
    for (int i = 0; i < MESSAGES; i++) left += plan[i].receiver == rank;
    while (left > 0) {
        Planned *message = &plan[draw(&own, MESSAGES)];
        if (message->taken || message->receiver != rank) continue;
        receive_one(next_pattern(plan, message, blurred[message->communicator]), may_block);
        distract();
        left--;
    }
    for (Operation *it = operations + operation_count; it-- > operations;) {
        if (it->probed && draw(&own, 2)) MPI_Mrecv(it->data, MAX_BYTES, MPI_BYTE, &it->message, IGNORE);
        else if (it->probed) MPI_Imrecv(it->data, MAX_BYTES, MPI_BYTE, &it->message, &it->request);
        it->probed = 0;
    }
}

static void complete(int count, MPI_Request *requests) {
    MPI_Status storage[4], *statuses = draw(&own, 2) ? storage : MPI_STATUSES_IGNORE;
    MPI_Status *status = draw(&own, 2) ? storage : IGNORE;
    int done = 0, index = 0, indices[4];
    switch (draw(&own, 8)) {
    case 0: while (count-- > 0) MPI_Wait(&requests[count], status); break;
    case 1: for (; index < count; index += done) MPI_Test(&requests[index], &done, status); break;
    case 2: MPI_Waitall(count, requests, statuses); break;
    case 3: while (!done) MPI_Testall(count, requests, &done, statuses); break;
    case 4: while (index != MPI_UNDEFINED) MPI_Waitany(count, requests, &index, status); break;
    case 5: while (!done || index != MPI_UNDEFINED) MPI_Testany(count, requests, &index, &done, status); break;
    case 6: while (done != MPI_UNDEFINED) MPI_Waitsome(count, requests, &done, indices, statuses); break;
    case 7: while (done != MPI_UNDEFINED) MPI_Testsome(count, requests, &done, indices, statuses); break;
    }
}

static void note(Identity message, int ordinal) {
    fprintf(truth, "%d,%d,%d,%d,%d,%d\n", message.sender, message.ordinal, rank, ordinal, message.tag, message.bytes);
}

// In a random order, a few at a time, and through copies of the handles.
static void complete_all(void) {
    Operation *open[2 * MESSAGES];
    int left = 0;
    for (int i = 0; i < operation_count; i++)
        if (operations[i].in_use) open[left++] = &operations[i];
    while (left > 0) {
        Operation *batch[4];
        MPI_Request requests[4];
        int count = 1 + draw(&own, left < 4 ? left : 4);
        for (int i = 0; i < count; i++) {
            int chosen = draw(&own, left);
            batch[i] = open[chosen];
            requests[i] = batch[i]->request;
            open[chosen] = open[--left];
        }
        complete(count, requests);
        for (int i = 0; i < count; i++) {
            batch[i]->in_use = 0;
            if (batch[i]->receive_ordinal >= 0) note(*batch[i]->data, batch[i]->receive_ordinal);
        }
    }
}

static void pass_round_the_ring(void) {
    int step = draw(&common, size), to = (rank + step) % size;
    int from = draw(&own, 2) ? MPI_ANY_SOURCE : (rank + size - step) % size;
    Identity out = {rank, sends_posted++, RING_TAG, sizeof out}, in = out;
    if (draw(&own, 2)) MPI_Sendrecv_replace(&in, 4, MPI_INT, to, RING_TAG, from, RING_TAG, WORLD, IGNORE);
    else MPI_Sendrecv(&out, 4, MPI_INT, to, RING_TAG, &in, 4, MPI_INT, from, RING_TAG, WORLD, IGNORE);
    note(in, receives_posted++);
}

static void play_round(void) {
    Planned plan[MESSAGES];
    int early[MAX_RANKS], is_ready = draw(&common, 2);
    // Few communicators and tags in a round put many messages on one channel.
    int first = draw(&common, COMMUNICATORS), spread = 1 + draw(&common, 2), tags = 1 + draw(&common, TAGS);
    for (int i = 0; i < size; i++) early[i] = draw(&common, 2);
    for (Planned *message = plan; message < plan + MESSAGES;) {
        *message = (Planned){.communicator = (first + draw(&common, spread)) % COMMUNICATORS};
        message->sender = draw(&common, size);
        message->receiver = draw(&common, size);
        message->tag = draw(&common, tags);
        int same_parity = message->sender % 2 == message->receiver % 2;
        if (message->communicator != (same_parity ? OTHER_PARITY : SAME_PARITY)) message++;
    }

    if (early[rank]) receive_all(plan, 0);
    if (is_ready) MPI_Barrier(WORLD);
    for (Planned *message = plan; message < plan + MESSAGES; message++) {
        if (message->sender != rank) continue;
        send_one(*message, early[message->receiver], is_ready && early[message->receiver]);
        distract();
    }
    if (!early[rank]) receive_all(plan, 1);
    complete_all();
    MPI_Barrier(WORLD);
    pass_round_the_ring();
}

int main(int argc, char **argv) {
    static char room[4 * MESSAGES * (MAX_BYTES + 1000)];
    start();
    if (argc != 3 || size < 2 || size > MAX_RANKS) MPI_Abort(WORLD, 2);
    char name[64];
    snprintf(name, sizeof name, "truth-%s-%d", argv[1], rank);
    truth = fopen(name, "w");
    common = strtoull(argv[1], NULL, 10);
    own = common * 1000003 + rank + 1;
    MPI_Buffer_attach(room, sizeof room);

    for (int round = 0, rounds = atoi(argv[2]); round < rounds; round++) {
        if (round % 10 == 0) make_communicators();
        play_round();
        if (round % 10 == 9 || round == rounds - 1) free_communicators();
    }
    fclose(truth);
    return MPI_Finalize();
}
