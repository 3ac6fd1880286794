#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("a device and the slices of its GPU need no link", "[any]") {
  GpuContext& gpus = allGpus();
  for (Device& device : gpus.devices()) {
    CHECK((gpus.device(0).peer(device).state == PeerState::local) == (device.ordinal() == 0));
  }
  CHECK(gpus.device(0).openPeer(gpus.device(0)).direct());
}

TEST_CASE("peer access is enabled on first use, in one direction, and is disabled at shutdown",
          "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  CHECK(gpus.peerMatrix()[0][1].state == PeerState::possible);
  CHECK_FALSE(hasContext(0));
  CHECK(gpus.device(0).openPeer(gpus.device(1)).state == PeerState::inUse);
  CHECK(gpus.peerMatrix()[0][1].state == PeerState::inUse);
  CHECK(gpus.peerMatrix()[1][0].state == PeerState::possible);
  CHECK(liveCount("peer", 0) == 1);
  CHECK(liveCount("peer", 1) == 0);
  // The test pattern was both written and read over the link.
  CHECK(liveCount("bytes-to-peers", 0) > 0);
  CHECK(liveCount("bytes-from-peers", 0) > 0);
  CHECK(liveCount("allocation", 0) + liveCount("allocation", 1) == 0);
  gpus.shutdown();
  CHECK(gpus.peerMatrix()[0][1].state == PeerState::possible);
  CHECK(liveCount("peer", 0) == 0);
}

TEST_CASE("peer access that the user enabled is used and stays enabled, and their last error is preserved",
          "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  check(cudaDeviceEnablePeerAccess(1, 0));
  CHECK(gpus.device(0).openPeer(gpus.device(1)).state == PeerState::inUse);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  gpus.shutdown();
  CHECK(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
  CHECK(gpus.device(1).openPeer(gpus.device(0)).state == PeerState::inUse);
  CHECK(cudaGetLastError() == cudaErrorPeerAccessAlreadyEnabled);
}

TEST_CASE("beyond eight peers, copies go through the host", "[simulated]") {
  if (passesAlone({"--gpus", "10"})) return;
  GpuContext& gpus = allGpus();
  gpus.warmUp();
  CHECK(liveCount("peer", 0) == 0);
  for (int id = 1; id <= 8; ++id) CHECK(gpus.device(0).openPeer(gpus.device(id)).state == PeerState::inUse);
  CHECK(gpus.device(0).openPeer(gpus.device(9)).state == PeerState::staged);
  CHECK_THAT(gpus.device(0).peer(gpus.device(9)).reason, ContainsSubstring("TooManyPeers"));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a corrupt or absent link is staged, with the reason", "[simulated]") {
  if (passesAlone({"--gpus", "4", "--fault", "corrupt-p2p:1", "--fault", "no-p2p:2"})) return;
  GpuContext& gpus = allGpus();
  CHECK_THAT(gpus.device(0).openPeer(gpus.device(1)).reason, ContainsSubstring("corrupted"));
  CHECK_THAT(gpus.device(1).openPeer(gpus.device(0)).reason, ContainsSubstring("corrupted"));
  CHECK_THAT(gpus.device(0).openPeer(gpus.device(2)).reason, ContainsSubstring("no link"));
  CHECK(liveCount("peer", 0) == 0);
  CHECK_FALSE(hasContext(2));
  CHECK(gpus.device(0).openPeer(gpus.device(3)).direct());
}

TEST_CASE("a link is also tested without pools, and a pool access failure is not left as the last error",
          "[simulated]") {
  if (passesAlone({"--gpus", "3", "--fault", "corrupt-p2p:1", "--fault", "no-pools:1", "--fault",
                   "fail:2:cudaMemPoolSetAccess"})) {
    return;
  }
  GpuContext& gpus = allGpus();
  CHECK_THAT(gpus.device(0).openPeer(gpus.device(1)).reason, ContainsSubstring("corrupted"));
  CHECK(gpus.device(2).openPeer(gpus.device(0)).state == PeerState::staged);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("GPUCTX_P2P disables peer access with any spelling of off", "[simulated]") {
  bool parent = false;
  for (const char* value : {"0", "off", " OFF "})
    parent = passesAlone({"--gpus", "2"}, {std::string("GPUCTX_P2P=") + value});
  if (parent) return;
  GpuContext& gpus = allGpus();
  CHECK(gpus.device(0).openPeer(gpus.device(1)).reason == "GPUCTX_P2P is off");
  CHECK_FALSE(hasContext(0));
}
