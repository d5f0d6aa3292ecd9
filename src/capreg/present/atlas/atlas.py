"""An atlas, matched to the regions of a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.files.geometry import Geometry, Grayordinates, Volume
from capreg.files.labels import distinct, is_counter
from capreg.files.recordings import has_mne
from capreg.messages import listing
from capreg.present.atlas.matching import match
from capreg.present.atlas.parcels import Parcels
from capreg.present.atlas.scalp import NEEDS_MNE, Scalp, are_channels
from capreg.present.atlas.sources import Sources
from capreg.present.atlas.surfaces import Mesh, read_surfaces
from capreg.present.atlas.table import Table, are_numbers
from capreg.result.model import Model
from capreg.study.study import Study

NO_NETWORK = "n/a"


@dataclass(frozen=True, eq=False)
class Atlas:
    """What is known of a model's p regions, in the model's order."""

    regions: pd.Index  # as the model labels them
    names: pd.Index  # as figures and text do
    networks: Any = None  # (p,) text
    grouping: str = "network"  # what the atlas calls its networks
    coordinates: Floats | None = None  # (p, 3) in MNI space
    geometry: Geometry | None = None  # for streamed series, whose `names` count columns from 1
    grid: Geometry | None = None  # of the atlas image, or else of the streamed series
    members: Ints | None = None  # the region at each place of the atlas image, or -1
    surfaces: dict[str, Mesh] = field(default_factory=dict)
    montage: Scalp | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: Any, owner: Model | Study) -> "Atlas":
        """Match a table, a label image, a montage, surfaces or a list of them to the regions."""
        return cls.match(source, owner.regions, owner.all_regions, owner.geometry)

    @classmethod
    def match(
        cls, source: Any, regions: pd.Index, all_regions: pd.Index, geometry: Geometry | None
    ) -> "Atlas":
        """The same for `regions`, which are those left of `all_regions` after any were dropped."""
        if isinstance(source, Atlas):
            return source
        table, image, montage, surfaces = Sources.of(source)
        atlas = cls(regions, regions, geometry=geometry, grid=geometry)
        if isinstance(geometry, Volume | Grayordinates) and any(
            x is not None for x in (table, image, montage)
        ):
            raise InputError(f"Leave out the atlas: {geometry.noun}s are mapped without one.")
        table = None if table is None else Table.read(table)
        if image is not None:
            atlas = atlas._with_image(Parcels.read(image), table, all_regions)
        elif table is not None:
            rows, note = match(table.keys, len(table.cells), regions, all_regions)
            atlas = replace(atlas, geometry=None, grid=None, notes=(note,))
            atlas = atlas._with_table(table, rows, all_regions)
        scalp = None if montage is None else Scalp.of(montage, atlas.names)
        return replace(atlas, surfaces=read_surfaces(surfaces, atlas.grid), montage=scalp)

    @cached_property
    def scalp(self) -> Scalp | None:
        """The montage, or else the places that standard channel names stand for."""
        return Scalp.of(None, self.names) if self._is_eeg and has_mne() else self.montage

    @property
    def views(self) -> list[str]:
        """The kinds of map that can be drawn, the best first."""
        is_volume = isinstance(self.grid, Volume)
        possible = {
            "scalp": self.scalp is not None,
            "slices": is_volume,
            "surface": is_volume or bool(self.surfaces),
            "glass": self.coordinates is not None,
            "profile": self.geometry is not None and not is_volume,
        }
        return [view for view, is_possible in possible.items() if is_possible]

    @property
    def has_map(self) -> bool:
        return bool(self.views)

    @property
    def note(self) -> str:
        """Sentences on how the atlas was matched, and on what the maps leave out."""
        notes = list(self.notes)
        if self.scalp or self._is_eeg:
            notes.append(self.scalp.note if self.scalp else NEEDS_MNE)
        if isinstance(self.grid, Grayordinates) and not self.surfaces:
            notes.append("To draw the cortex, name its two .surf.gii files as atlas files.")
        return " ".join(notes)

    def named(self, places: Ints) -> list[str]:
        """What text calls the regions at these places. A voxel goes by its position."""
        if self.geometry:
            return [self.geometry.name(number - 1) for number in self.names[places]]
        return list(map(str, self.names[places]))

    def annotate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the atlas's name and network for each of the columns `region`, `region_1`..."""
        known = {"name": None if self.names.equals(self.regions) else self.names}
        known["network"] = self.networks
        added = {
            kind + column.removeprefix("region"): labels[self.regions.get_indexer(table[column])]
            for kind, labels in known.items()
            for column in table.filter(["region", "region_1", "region_2"])
            if labels is not None
        }
        return table.assign(**added)

    def spread(self, maps: pd.DataFrame) -> pd.DataFrame:
        """Maps of the p regions as maps of the places of `grid`, which are numbered from 1."""
        if self.members is None:
            return maps.set_axis(self.regions)
        places = np.flatnonzero(self.members >= 0)
        return maps.astype(np.float32).iloc[self.members[places]].set_axis(places + 1)

    @cached_property
    def _is_eeg(self) -> bool:
        return not (self.montage or self.grid) and are_channels(self.names)

    def _with_image(self, parcels: Parcels, table: Table | None, all_regions: pd.Index) -> "Atlas":
        keys, notes = parcels.keys, []
        if table is not None:
            table_rows, joined = parcels.rows_of(table)
            words = {name: x for name, x in table.keys.items() if not are_numbers(x)}
            keys |= {name: [cells[row] for row in table_rows] for name, cells in words.items()}
            notes.append(joined)
        rows, note = match(keys, len(parcels.values), self.regions, all_regions)
        centres = parcels.centres
        atlas = replace(
            self,
            coordinates=None if centres is None else centres[rows],
            geometry=None,
            grid=parcels.geometry,
            members=pd.Index(rows).get_indexer(parcels.members),
            notes=(note, *notes),
        )._with_labels(parcels, rows, all_regions)
        return atlas if table is None else atlas._with_table(table, table_rows[rows], all_regions)

    def _with_table(self, table: Table, rows: Ints, all_regions: pd.Index) -> "Atlas":
        atlas = replace(self._with_labels(table, rows, all_regions), grouping=table.grouping)
        if (coordinates := table.coordinates(rows)) is None:
            return atlas
        notes = list(self.notes)
        if len(lost := self.regions[np.isnan(coordinates).any(axis=1)]):
            notes.append(f"The maps leave out regions without coordinates: {listing(lost)}.")
        return replace(atlas, coordinates=coordinates, notes=tuple(notes))

    def _with_labels(self, source: Table | Parcels, rows: Ints, all_regions: pd.Index) -> "Atlas":
        """With the source's networks, and its names if the series only number their regions."""
        names, networks = self.names, self.networks
        is_numbered = are_numbers(self.regions) or is_counter(list(all_regions))
        if source.names is not None and is_numbered:
            is_better = are_numbers(names) or not are_numbers(source.names)
            names = pd.Index(distinct(source.names[rows])) if is_better else names
        if source.networks is not None:
            networks = np.where(source.networks == "", NO_NETWORK, source.networks)[rows]
        return replace(self, names=names, networks=networks)
