#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "prorata/error.hpp"
#include "prorata/matrix.hpp"
#include "prorata/reports.hpp"

namespace prorata {

class Driver;
struct Stored;

/// A stored matrix as it was at one moment: later appends do not show in it. It is cheap to copy, and for use with the
/// client that made it.
class StoredMatrix {
 public:
  /// As of the call that returned this handle.
  [[nodiscard]] const MatrixInfo& info() const;

  /// What put() had to say, such as that the matrix survives fewer losses than asked.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  /// Those of the warnings that change what is stored, such as that entries were rounded.
  [[nodiscard]] const std::vector<std::string>& caveats() const;

  /// Text with which Client::open_version() gives any client a handle on the same matrix. It holds no secret.
  [[nodiscard]] std::string version() const;

 private:
  friend class Client;
  explicit StoredMatrix(std::shared_ptr<Stored> stored) : stored_(std::move(stored)) {}

  std::shared_ptr<Stored> stored_;
};

/// A product that stays on the cluster.
struct StoredProduct {
  StoredMatrix matrix;
  Report report;
};

/// Which operands of a product of two stored matrices stand for their transposes, or their complex conjugates.
struct Transposed {
  bool a = false;
  bool b = false;
  bool conjugate_a = false;
  bool conjugate_b = false;
};

/// A sink: it sends operands to a cluster's agents, and decodes and checks what they return.
///
///     auto client = prorata::Client::connect("cluster.yaml");
///     prorata::Product c = client.multiply(prorata::row_major(a, m, d), prorata::row_major(x, d, p));
///
/// Calls block, and none waits for ever. They throw InputError or ClusterError, and leave the client usable.
/// Operands are read in place, and not after the call has ended. Calls on one client take turns in the order of
/// their arrival; for jobs at the same time, use one client for each thread. A client does not survive fork().
///
/// An observer or a tile callback runs inside a call. If it makes another call on the same client, that one throws
/// Error, and it must not destroy the client. It may use observe(), and any other client.
class Client {
 public:
  /// Reads the cluster file, and the keys if it names any. Agents are dialled when a call needs them.
  static Client connect(const std::filesystem::path& cluster_file);

  /// Starts agents on this machine, which share its cores and end with the client. `program` is the prorata
  /// command, by path or on PATH. With `agents` = 0, their number follows from the cores.
  static Client local(std::size_t agents = 0, const std::filesystem::path& program = "prorata");

  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// A times X, in float32 if both are and otherwise in float64. It is complex if either is. A sparse operand stays
  /// sparse, here and in every other call; if both are, X is made dense.
  Product multiply(const MatrixView& a, const MatrixView& x);

  /// The same for operands or a result too large for this machine, such as mapped files. It goes through the product
  /// tile by tile, touches and holds about `memory` bytes for each, and gives `take` every tile once it is checked.
  Report multiply_in_waves(const MatrixView& a, const MatrixView& x, std::size_t memory,
                           const std::function<void(const Tile&)>& take);

  /// Codes and uploads `a`, and then moves `name` to it. Until then the old version stays, so both must fit.
  StoredMatrix put(const std::string& name, const MatrixView& a, bool with_transpose = false);

  /// Like put(), with a choice of types. It warns of the largest change by rounding, and throws InputError, before
  /// anything is replaced, at an entry that the storage type cannot hold.
  StoredMatrix put_as(const std::string& name, const MatrixView& a, const PutOptions& options);

  /// Like put_as(), for a matrix of any size: it holds only about 32 MiB beside the piece in hand. `next` runs on the
  /// calling thread, may take any time, and may use this client. All pieces must have the first one's width, and its
  /// type unless `options.storage` is given.
  StoredMatrix put_pieces(const std::string& name, const NextPiece& next, const PutOptions& options = {});
  /// Adds rows at the end of the matrix, which is later than that of `a` if others have appended; or columns, if it was
  /// put with axis 1. They are converted to its storage type. Either all are added, once, or the error says whether
  /// none were or that cannot be known. `a` stays usable. `length` is as in PutOptions.
  StoredMatrix append(const StoredMatrix& a, const MatrixView& more);
  StoredMatrix append_pieces(const StoredMatrix& a, const NextPiece& next, std::size_t length = 0);
  /// The current version of `name`. Throws NotFound.
  StoredMatrix open(const std::string& name);
  /// The matrix of which StoredMatrix::version() gave `version`, without later appends. Throws NotFound if it is gone.
  StoredMatrix open_version(const std::string& name, const std::string& version);

  /// A times X, or A's transpose times X, in the precision of the stored matrix. Only X is sent.
  /// Throws NotFound if that version has been replaced or removed.
  Product multiply(const StoredMatrix& a, const MatrixView& x);
  Product multiply_transposed(const StoredMatrix& a, const MatrixView& x);
  Product multiply_adjoint(const StoredMatrix& a, const MatrixView& x);  ///< by the conjugate transpose

  /// Stores A times B as `name`, in A's precision. The agents pass B among themselves, the client only checks, and
  /// InputError is thrown if either has entries that are not finite. If an operand is complex or sparse, has several
  /// segments or is held only the other way round, A and the product pass through the client instead, a chunk at a
  /// time.
  StoredProduct multiply(const StoredMatrix& a, const StoredMatrix& b, const std::string& name,
                         Transposed transposed = {});

  /// The stored values in the matrix's precision. Rebuilt rows are exact for integers, and otherwise to rounding.
  Product get(const StoredMatrix& a);

  /// Like get(), into row-major elements of `type` at `out`. Throws InputError at an entry that `type` cannot hold.
  /// A complex entry takes two. Only the selected entries are sent.
  Report get_as(const StoredMatrix& a, Storage type, void* out, const Selection& selection = {});
  /// Like get_as(), for more than this machine can hold. The tiles' places count within the selection. If a holder
  /// turns out to have sent wrong numbers, or the matrix is repaired or merged meanwhile, some places are given again.
  Report get_in_waves(const StoredMatrix& a, Storage type, const Selection& selection,
                      const std::function<void(const Tile&)>& take);

  /// Like get_as(), as a sparse matrix with ascending columns in each row. A dense matrix loses its zeros.
  SparseRows get_sparse(const StoredMatrix& a, Storage type, const Selection& selection = {});

  /// The mean and scatter of each column of a real matrix, or of its transpose. put() has usually noted those of the
  /// columns. Otherwise this reads the matrix once, a bounded part at a time.
  ColumnMoments column_moments(const StoredMatrix& a, bool of_transpose = false);

  std::vector<MatrixInfo> list();
  void remove(const std::string& name);

  /// Lays the matrix out again by the agents' present shares, and rebuilds what absent holders had. The blocks pass
  /// between the agents, products go on meanwhile, and handles stay valid. Then it merges small segments.
  Rebalanced rebalance(const std::string& name);

  /// Moves all stored blocks off a node, which takes none again until it is restarted. Products go on meanwhile. If the
  /// other agents lack the memory, it throws ClusterError with the shortfall, and nothing has changed.
  Drained drain(const std::string& node);

  /// What would become of the stored matrices if these nodes' agents stopped now.
  StopForecast forecast_stop(const std::vector<std::string>& nodes);

  /// Returns as soon as any agent answers.
  void ping();

  /// One look at every node.
  ClusterStatus status();

  /// Looks until the cluster has settled with these nodes up; by default, with all.
  ClusterStatus wait_until_settled(double timeout_seconds, const std::vector<std::string>& nodes = {});

  /// Has `observer` called about 20 times a second during calls, on the calling thread. If it throws, the job
  /// is cancelled and the exception passes to the caller. A call that waits for its turn is observed too, but the
  /// observer never runs on two threads at once. Any thread may replace it at any time; once observe() has returned,
  /// no other thread is running the previous one. It is also called once when put() has read all of its matrix, just
  /// before the phase "committing", and throwing then leaves what was stored under that name as it was.
  void observe(std::function<void(const Activity&)> observer);
  /// Like observe(), and returns the previous observer.
  std::function<void(const Activity&)> exchange_observer(std::function<void(const Activity&)> observer);

  /// After local(), the text of a cluster file by which other processes on this machine reach its agents. Otherwise
  /// empty.
  [[nodiscard]] std::string local_cluster_file() const;

 private:
  struct DriverDeleter {
    void operator()(Driver* driver) const;
  };
  explicit Client(Driver* driver);

  std::unique_ptr<Driver, DriverDeleter> driver_;
};

}  // namespace prorata
