//! Every function that the recorder wraps. A new call is one line here.

use super::export::{HandleEntry, functions};
use super::trampoline::trampoline;
use crate::call::Access::{Independent, Ordered, Repositions, Shared, Together};
use crate::call::Family::*;
use crate::call::{Family, Function, Linkage, Param, Symbol, WindowCall};
use crate::host::stub;
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::IoKind::{self, Close, Open, Read, SetView, Write};
use racetrace_trace::Quorum;
use racetrace_trace::SendMode::{self, Buffered, Standard, Synchronous};

functions! {
    // Start and end.
    MPI plain () {
        Init (Other Other) => Init;
        Init_thread (Other Other Other Other) => Init;
        Finalize () => Finalize;
        Abort (Other ErrorCode) => Abort;
        // It is variadic, and a profiler behind us may read the rest.
        Pcontrol (Level Other Other Other Other Other) => Control;
        Session_init (Other Other SessionPlace) => OpenSession;
        Session_finalize (SessionPlace) => CloseSession;
    }

    // Point to point.
    MPI large (SendBuffer SendCount SendType Destination SendTag Comm) {
        Send () => Send(Standard);
        Isend (NewRequest) => Send(Standard);
        Send_init (NewPersistent) => Send(Standard);
        Ssend () => Send(Synchronous);
        Issend (NewRequest) => Send(Synchronous);
        Ssend_init (NewPersistent) => Send(Synchronous);
        Bsend () => Send(Buffered);
        Ibsend (NewRequest) => Send(Buffered);
        Bsend_init (NewPersistent) => Send(Buffered);
        Rsend () => Send(SendMode::Ready);
        Irsend (NewRequest) => Send(SendMode::Ready);
        Rsend_init (NewPersistent) => Send(SendMode::Ready);
    }
    MPI large (ReceiveBuffer ReceiveCount ReceiveType) {
        Recv (Source ReceiveTag Comm Statuses) => Receive;
        Irecv (Source ReceiveTag Comm NewRequest) => Receive;
        Recv_init (Source ReceiveTag Comm NewPersistent) => Receive;
        Mrecv (Message Statuses) => ReceiveClaimed;
        Imrecv (Message NewRequest) => ReceiveClaimed;
    }
    MPI large (SendBuffer SendCount SendType Destination SendTag ReceiveBuffer ReceiveCount ReceiveType Source ReceiveTag) {
        Sendrecv (Comm Statuses) => SendReceive;
        Isendrecv (Comm NewRequest) => SendReceive;
    }
    MPI large (Buffer Count Type Destination SendTag Source ReceiveTag Comm) {
        Sendrecv_replace (Statuses) => SendReceive;
        Isendrecv_replace (NewRequest) => SendReceive;
    }
    MPI plain (Source ReceiveTag Comm) {
        Probe (Statuses) => Probe;
        Iprobe (Flag Statuses) => Probe;
        Mprobe (Message Statuses) => Probe;
        Improbe (Flag Message Statuses) => Probe;
    }
    MPI plain () {
        Psend_init (SendBuffer Partitions SendCount SendType Destination SendTag Comm Other NewPartitioned) => Send(Standard);
        Precv_init (ReceiveBuffer Partitions ReceiveCount ReceiveType Source ReceiveTag Comm Other NewPartitioned) => Receive;
        Pready (Other Request) => Family::Ready;
        Pready_range (Other Other Request) => Family::Ready;
        Pready_list (Other Other Request) => Family::Ready;
        Parrived (Request Other Flag) => Arrived;
    }
    MPI large () {
        Buffer_detach (Other SizePlace) => Local;
        Comm_detach_buffer (Other Other SizePlace) => Local;
        Session_detach_buffer (Other Other SizePlace) => Local;
    }
    MPI plain () {
        Buffer_flush () => Local;
        Comm_flush_buffer (Other) => Local;
        Session_flush_buffer (Other) => Local;
    }

    // Requests.
    MPI plain (Requests) {
        Start () => Start;
        Wait (Statuses) => Wait(Quorum::All);
        Test (Flag Statuses) => Test(Quorum::All);
        Cancel () => Cancel;
        Request_free () => Free;
    }
    MPI plain (Length Requests) {
        Startall () => Start;
        Waitall (Statuses) => Wait(Quorum::All);
        Waitany (Index Statuses) => Wait(Quorum::Any);
        Waitsome (Outcount Indices Statuses) => Wait(Quorum::Some);
        Testall (Flag Statuses) => Test(Quorum::All);
        Testany (Index Flag Statuses) => Test(Quorum::Any);
        Testsome (Outcount Indices Statuses) => Test(Quorum::Some);
        Request_get_status_all (Flag Statuses) => Peek(Quorum::All);
        Request_get_status_any (Index Flag Statuses) => Peek(Quorum::Any);
        Request_get_status_some (Outcount Indices Statuses) => Peek(Quorum::Some);
    }
    MPI plain (Request) {
        Request_get_status (Flag Statuses) => Peek(Quorum::All);
    }

    // Collectives.
    MPI plain (Comm) {
        Barrier () => Collective(Barrier);
        Ibarrier (NewRequest) => Collective(Barrier);
        Barrier_init (CollectiveInfo NewPersistent) => Collective(Barrier);
    }
    MPI large (Buffer Count Type Root Comm) {
        Bcast () => Collective(Broadcast);
        Ibcast (NewRequest) => Collective(Broadcast);
        Bcast_init (CollectiveInfo NewPersistent) => Collective(Broadcast);
    }
    MPI large (SendBuffer SendCount SendType ReceiveBuffer ReceiveCount ReceiveType Root Comm) {
        Gather () => Collective(Gather);
        Igather (NewRequest) => Collective(Gather);
        Gather_init (CollectiveInfo NewPersistent) => Collective(Gather);
        Scatter () => Collective(Scatter);
        Iscatter (NewRequest) => Collective(Scatter);
        Scatter_init (CollectiveInfo NewPersistent) => Collective(Scatter);
    }
    MPI large (SendBuffer SendCount SendType ReceiveBuffer ReceiveCounts ReceiveOffsets ReceiveType Root Comm) {
        Gatherv () => Collective(Gather);
        Igatherv (NewRequest) => Collective(Gather);
        Gatherv_init (CollectiveInfo NewPersistent) => Collective(Gather);
    }
    MPI large (SendBuffer SendCounts SendOffsets SendType ReceiveBuffer ReceiveCount ReceiveType Root Comm) {
        Scatterv () => Collective(Scatter);
        Iscatterv (NewRequest) => Collective(Scatter);
        Scatterv_init (CollectiveInfo NewPersistent) => Collective(Scatter);
    }
    MPI large (SendBuffer SendCount SendType ReceiveBuffer ReceiveCount ReceiveType Comm) {
        Allgather () => Collective(Allgather);
        Iallgather (NewRequest) => Collective(Allgather);
        Allgather_init (CollectiveInfo NewPersistent) => Collective(Allgather);
        Alltoall () => Collective(Alltoall);
        Ialltoall (NewRequest) => Collective(Alltoall);
        Alltoall_init (CollectiveInfo NewPersistent) => Collective(Alltoall);
        Neighbor_allgather () => Collective(NeighborAllgather);
        Ineighbor_allgather (NewRequest) => Collective(NeighborAllgather);
        Neighbor_allgather_init (CollectiveInfo NewPersistent) => Collective(NeighborAllgather);
        Neighbor_alltoall () => Collective(NeighborAlltoall);
        Ineighbor_alltoall (NewRequest) => Collective(NeighborAlltoall);
        Neighbor_alltoall_init (CollectiveInfo NewPersistent) => Collective(NeighborAlltoall);
    }
    MPI large (SendBuffer SendCount SendType ReceiveBuffer ReceiveCounts ReceiveOffsets ReceiveType Comm) {
        Allgatherv () => Collective(Allgather);
        Iallgatherv (NewRequest) => Collective(Allgather);
        Allgatherv_init (CollectiveInfo NewPersistent) => Collective(Allgather);
        Neighbor_allgatherv () => Collective(NeighborAllgather);
        Ineighbor_allgatherv (NewRequest) => Collective(NeighborAllgather);
        Neighbor_allgatherv_init (CollectiveInfo NewPersistent) => Collective(NeighborAllgather);
    }
    MPI large (SendBuffer SendCounts SendOffsets SendType ReceiveBuffer ReceiveCounts ReceiveOffsets ReceiveType Comm) {
        Alltoallv () => Collective(Alltoall);
        Ialltoallv (NewRequest) => Collective(Alltoall);
        Alltoallv_init (CollectiveInfo NewPersistent) => Collective(Alltoall);
        Neighbor_alltoallv () => Collective(NeighborAlltoall);
        Ineighbor_alltoallv (NewRequest) => Collective(NeighborAlltoall);
        Neighbor_alltoallv_init (CollectiveInfo NewPersistent) => Collective(NeighborAlltoall);
    }
    MPI large (SendBuffer SendCounts SendOffsets SendTypes ReceiveBuffer ReceiveCounts ReceiveOffsets ReceiveTypes Comm) {
        Alltoallw () => Collective(Alltoall);
        Ialltoallw (NewRequest) => Collective(Alltoall);
        Alltoallw_init (CollectiveInfo NewPersistent) => Collective(Alltoall);
    }
    MPI large (SendBuffer SendCounts SendAddresses SendTypes ReceiveBuffer ReceiveCounts ReceiveAddresses ReceiveTypes Comm) {
        Neighbor_alltoallw () => Collective(NeighborAlltoall);
        Ineighbor_alltoallw (NewRequest) => Collective(NeighborAlltoall);
        Neighbor_alltoallw_init (CollectiveInfo NewPersistent) => Collective(NeighborAlltoall);
    }
    MPI large (SendBuffer ReceiveBuffer Count Type Operator Root Comm) {
        Reduce () => Collective(Reduce);
        Ireduce (NewRequest) => Collective(Reduce);
        Reduce_init (CollectiveInfo NewPersistent) => Collective(Reduce);
    }
    MPI large (SendBuffer ReceiveBuffer Count Type Operator Comm) {
        Allreduce () => Collective(Allreduce);
        Iallreduce (NewRequest) => Collective(Allreduce);
        Allreduce_init (CollectiveInfo NewPersistent) => Collective(Allreduce);
        Scan () => Collective(Scan);
        Iscan (NewRequest) => Collective(Scan);
        Scan_init (CollectiveInfo NewPersistent) => Collective(Scan);
        Exscan () => Collective(Exscan);
        Iexscan (NewRequest) => Collective(Exscan);
        Exscan_init (CollectiveInfo NewPersistent) => Collective(Exscan);
        Reduce_scatter_block () => Collective(ReduceScatter);
        Ireduce_scatter_block (NewRequest) => Collective(ReduceScatter);
        Reduce_scatter_block_init (CollectiveInfo NewPersistent) => Collective(ReduceScatter);
    }
    MPI large (SendBuffer ReceiveBuffer ReceiveCounts Type Operator Comm) {
        Reduce_scatter () => Collective(ReduceScatter);
        Ireduce_scatter (NewRequest) => Collective(ReduceScatter);
        Reduce_scatter_init (CollectiveInfo NewPersistent) => Collective(ReduceScatter);
    }

    // Communicators and datatypes.
    MPI plain (Comm) {
        Comm_dup (NewComm) => Construct(CreateCommunicator);
        Comm_dup_with_info (Info NewComm) => Construct(CreateCommunicator);
        Comm_idup (NewComm NewRequest) => Construct(CreateCommunicator);
        Comm_idup_with_info (Info NewComm NewRequest) => Construct(CreateCommunicator);
        Comm_create (Other NewComm) => Construct(CreateCommunicator);
        Comm_split (Other Other NewComm) => Construct(SplitCommunicator);
        Comm_split_type (Other Other Info NewComm) => Construct(SplitCommunicator);
        Cart_create (Other Other Other Reorder NewComm) => Construct(CreateCommunicator);
        Cart_sub (Other NewComm) => Construct(CreateCommunicator);
        Graph_create (Other Other Other Reorder NewComm) => Construct(CreateCommunicator);
        Dist_graph_create (Other Other Other Other Weights Info Reorder NewComm) => Construct(SplitCommunicator);
        Dist_graph_create_adjacent (Other Other Other Other Other Other Info Reorder NewComm) => Construct(CreateCommunicator);
        Intercomm_merge (Other NewComm) => Construct(CreateCommunicator);
        Intercomm_create (Other Other Other Other NewComm) => Connect;
        Comm_create_group (Group GroupTag NewComm) => ConstructFromGroup;
        Comm_set_info (Info) => SetHints;
    }
    MPI plain () {
        Comm_create_from_group (Group GroupName Info Other NewComm) => ConstructFromGroup;
        Intercomm_create_from_groups (Other Other Other Other GroupName Other Other NewComm) => Connect;
        Comm_free (OldComm) => FreeComm;
        Comm_disconnect (OldComm) => FreeComm;
        Type_free (Other) => FreeType;
    }

    // Files.
    MPI plain () {
        File_open (Comm Path Other Other FilePlace) => File(Open, Repositions);
        File_close (FilePlace) => File(Close, Together);
        File_delete (Path Other) => File(IoKind::Other, Independent);
    }
    MPI plain (File) {
        File_set_view (Other ElementType FileType Other Other) => File(SetView, Repositions);
        File_sync () => File(IoKind::Other, Together);
        File_set_size (Other) => File(IoKind::Other, Together);
        File_preallocate (Other) => File(IoKind::Other, Together);
        File_set_info (Other) => File(IoKind::Other, Together);
        File_set_atomicity (Other) => File(IoKind::Other, Together);
        File_seek_shared (Other Other) => File(IoKind::Other, Repositions);
        File_get_position_shared (Other) => File(IoKind::Other, Shared);
        File_read_all_end (Other Other) => File(IoKind::Other, Together);
        File_read_at_all_end (Other Other) => File(IoKind::Other, Together);
        File_read_ordered_end (Other Other) => File(IoKind::Other, Together);
        File_write_all_end (Other Other) => File(IoKind::Other, Together);
        File_write_at_all_end (Other Other) => File(IoKind::Other, Together);
        File_write_ordered_end (Other Other) => File(IoKind::Other, Together);
    }
    MPI large (File Buffer Count Type) {
        File_read (Other) => File(Read, Independent);
        File_iread (NewRequest) => File(Read, Independent);
        File_read_all (Other) => File(Read, Together);
        File_iread_all (NewRequest) => File(Read, Together);
        File_read_all_begin () => File(Read, Together);
        File_read_shared (Other) => File(Read, Shared);
        File_iread_shared (NewRequest) => File(Read, Shared);
        File_read_ordered (Other) => File(Read, Ordered);
        File_read_ordered_begin () => File(Read, Ordered);
        File_write (Other) => File(Write, Independent);
        File_iwrite (NewRequest) => File(Write, Independent);
        File_write_all (Other) => File(Write, Together);
        File_iwrite_all (NewRequest) => File(Write, Together);
        File_write_all_begin () => File(Write, Together);
        File_write_shared (Other) => File(Write, Shared);
        File_iwrite_shared (NewRequest) => File(Write, Shared);
        File_write_ordered (Other) => File(Write, Ordered);
        File_write_ordered_begin () => File(Write, Ordered);
    }
    MPI large (File Offset Buffer Count Type) {
        File_read_at (Other) => File(Read, Independent);
        File_iread_at (NewRequest) => File(Read, Independent);
        File_read_at_all (Other) => File(Read, Together);
        File_iread_at_all (NewRequest) => File(Read, Together);
        File_read_at_all_begin () => File(Read, Together);
        File_write_at (Other) => File(Write, Independent);
        File_iwrite_at (NewRequest) => File(Write, Independent);
        File_write_at_all (Other) => File(Write, Together);
        File_iwrite_at_all (NewRequest) => File(Write, Together);
        File_write_at_all_begin () => File(Write, Together);
    }

    // One-sided communication.
    MPI large () {
        Win_create (Base WindowSize Unit Info Comm WindowPlace) => Window(WindowCall::Create);
        Win_allocate (WindowSize Unit Info Comm BasePlace WindowPlace) => Window(WindowCall::Create);
        Win_allocate_shared (WindowSize Unit Info Comm BasePlace WindowPlace) => Window(WindowCall::Create);
    }
    MPI large (SendBuffer SendCount SendType Target Displacement TargetCount TargetType) {
        Put (Window) => Window(WindowCall::Access);
        Rput (Window NewRequest) => Window(WindowCall::Access);
        Accumulate (Operator Window) => Window(WindowCall::Access);
        Raccumulate (Operator Window NewRequest) => Window(WindowCall::Access);
    }
    MPI large (ReceiveBuffer ReceiveCount ReceiveType Target Displacement TargetCount TargetType Window) {
        Get () => Window(WindowCall::Access);
        Rget (NewRequest) => Window(WindowCall::Access);
    }
    MPI large (SendBuffer SendCount SendType ReceiveBuffer ReceiveCount ReceiveType Target Displacement TargetCount TargetType) {
        Get_accumulate (Operator Window) => Window(WindowCall::Access);
        Rget_accumulate (Operator Window NewRequest) => Window(WindowCall::Access);
    }
    MPI plain () {
        Fetch_and_op (SendBuffer ReceiveBuffer Type Target Displacement Operator Window) => Window(WindowCall::Access);
        Compare_and_swap (SendBuffer CompareBuffer ReceiveBuffer Type Target Displacement Window) => Window(WindowCall::Access);
        Win_create_dynamic (Info Comm WindowPlace) => Window(WindowCall::Create);
        Win_free (WindowPlace) => Window(WindowCall::Free);
        Win_fence (Assertion Window) => Window(WindowCall::Fence);
        Win_post (Group Assertion Window) => Window(WindowCall::Post);
        Win_start (Group Assertion Window) => Window(WindowCall::Start);
        Win_complete (Window) => Window(WindowCall::Complete);
        Win_wait (Window) => Window(WindowCall::Wait);
        Win_test (Window Flag) => Window(WindowCall::Wait);
        Win_lock (LockType Target Assertion Window) => Window(WindowCall::Lock);
        Win_unlock (Target Window) => Window(WindowCall::Unlock);
        Win_lock_all (Assertion Window) => Window(WindowCall::Lock);
        Win_unlock_all (Window) => Window(WindowCall::Unlock);
        Win_flush (Target Window) => Window(WindowCall::Flush);
        Win_flush_all (Window) => Window(WindowCall::Flush);
        Win_flush_local (Target Window) => Window(WindowCall::FlushLocal);
        Win_flush_local_all (Window) => Window(WindowCall::FlushLocal);
        Win_sync (Window) => Window(WindowCall::Sync);
    }

    // Not modelled: these pass through and are counted.
    MPI plain () {
        Grequest_start (Other Other Other Other Other) => Unmodelled;
        Comm_spawn (Other Other Other Other Other Other NewComm Other) => Unmodelled;
        Comm_spawn_multiple (Other Other Other Other Other Other Other NewComm Other) => Unmodelled;
        Comm_accept (Other Other Other Other NewComm) => Unmodelled;
        Comm_connect (Other Other Other Other NewComm) => Unmodelled;
        Comm_join (Other NewComm) => Unmodelled;
        Publish_name (Other Other Other) => Unmodelled;
        Unpublish_name (Other Other Other) => Unmodelled;
        Lookup_name (Other Other Other) => Unmodelled;
        Buffer_iflush (Other) => Unmodelled;
        Comm_iflush_buffer (Other Other) => Unmodelled;
        Session_iflush_buffer (Other Other) => Unmodelled;
    }

    // Nor are the extensions for fault tolerance, streams, threads as ranks, and progress.
    MPIX plain (Comm) {
        Comm_revoke () => Unmodelled;
        Comm_is_revoked (Other) => Unmodelled;
        Comm_shrink (NewComm) => Unmodelled;
        Comm_ishrink (NewComm Other) => Unmodelled;
        Comm_agree (Other) => Unmodelled;
        Comm_iagree (Other Other) => Unmodelled;
        Comm_failure_ack () => Unmodelled;
        Comm_failure_get_acked (Other) => Unmodelled;
        Comm_ack_failed (Other Other) => Unmodelled;
        Comm_get_failed (Other) => Unmodelled;
        Stream_comm_create (Other NewComm) => Unmodelled;
        Stream_comm_create_multiplex (Other Other NewComm) => Unmodelled;
        Threadcomm_init (Other NewComm) => Unmodelled;
        Threadcomm_start () => Unmodelled;
        Threadcomm_finish () => Unmodelled;
    }
    MPIX large (Other Count Other Other Other Comm) {
        Stream_send (Other Other) => Unmodelled;
        Stream_isend (Other Other Other) => Unmodelled;
        Stream_recv (Other Other Other) => Unmodelled;
        Stream_irecv (Other Other Other) => Unmodelled;
        Send_enqueue () => Unmodelled;
        Isend_enqueue (Other) => Unmodelled;
        Recv_enqueue (Other) => Unmodelled;
        Irecv_enqueue (Other) => Unmodelled;
    }
    MPIX large () {
        Allreduce_enqueue (Other Other Count Other Other Comm) => Unmodelled;
    }
    MPIX plain () {
        Wait_enqueue (Other Other) => Unmodelled;
        Waitall_enqueue (Other Other Other) => Unmodelled;
        Threadcomm_free (Other) => Unmodelled;
        Grequest_start (Other Other Other Other Other Other Other) => Unmodelled;
        Grequest_class_allocate (Other Other Other) => Unmodelled;
        Async_start (Other Other Other) => Unmodelled;
        Async_spawn (Other Other Other Other) => Unmodelled;
        Request_is_complete (Other) => Unmodelled;
    }
}
