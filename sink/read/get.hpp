#pragma once

#include <functional>

#include "sink/catalog/stored.hpp"

// The operations behind the members of Client with the same names.
namespace prorata {

Task<Report> get_in_waves(Session& session, Stored& stored, Storage type, Selection selection,
                          std::function<void(const Tile&)> take);
Task<Report> get_as(Session& session, Stored& stored, Storage type, void* out, Selection selection = {});
Task<SparseRows> get_sparse(Session& session, Stored& stored, Storage type, Selection selection = {});
Task<Product> get(Session& session, Stored& stored, Selection selection = {});

}  // namespace prorata
