/* A product of matrices on a GPU, and what follows it elementwise. */
#include "ir/tile/schemes.h"
#include "ir/tile/team.h"

void tile_product_for_teams(tiler *t) {
    const tile_nest *nest = t->nest;
    team_tile tile = team_open_tiles(t, nest->rows, nest->columns);
    tile_array sums = team_registers(t, TEAM_OWN, 0);
    team_sum(t, &tile, nest->sum.left, nest->sum.right, sums);

    /* In loops, so that there is one copy of the epilogue. */
    tile_array row = team_pick_row(t, sums, team_open_own(t, tile.down));
    tile_bind(t, nest->sum.total, team_pick(t, row, 0, team_open_own(t, tile.across)));
    tile_put_stores(t);
}
