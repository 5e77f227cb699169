"""Renders tables from their joint positions."""

from collections.abc import Sequence

import mujoco
import numpy as np

from rl_modules.envs.gl import make_current
from rl_modules.envs.tasks.tabletop.scenes import COLOURS, CUBE

VIEWS = ("top", "front")
_FIRST_OBJECT = 2


class Cameras:
    def __init__(self, model: mujoco.MjModel, views: Sequence[str], side: int, oversampling: int = 2) -> None:
        self._model, self._data, self.side, self._oversampling = model, mujoco.MjData(model), side, oversampling
        self._views = [model.camera(view).id for view in views]
        make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_resizeOffscreen(side * oversampling, side * oversampling, self._context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene, self._options, self._camera = mujoco.MjvScene(model, 64), mujoco.MjvOption(), mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._object_geoms = np.flatnonzero(model.geom_bodyid >= _FIRST_OBJECT)

    def __call__(self, positions: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """Images [tables, views, side, side, 3], in bytes."""
        model, data, factor, large = self._model, self._data, self._oversampling, self.side * self._oversampling
        images = np.empty((len(positions), len(self._views), large, large, 3), np.uint8)
        viewport, owners = mujoco.MjrRect(0, 0, large, large), model.geom_bodyid[self._object_geoms] - _FIRST_OBJECT
        make_current()
        for table, (data.qpos, rgb) in enumerate(zip(positions, np.array(COLOURS)[colours], strict=True)):
            model.geom_rgba[self._object_geoms, :3] = rgb[owners]
            self._place()
            for view, camera in enumerate(self._views):
                self._camera.fixedcamid = camera
                mujoco.mjv_updateScene(
                    model, data, self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene
                )
                mujoco.mjr_render(viewport, self._scene, self._context)
                mujoco.mjr_readPixels(images[table, view], None, viewport, self._context)
        upright = images[:, :, ::-1].astype(np.uint16)
        rows = np.add.reduce([upright[:, :, at::factor] for at in range(factor)], dtype=np.uint16)
        total = np.add.reduce([rows[:, :, :, at::factor] for at in range(factor)], dtype=np.uint16)
        return (total // factor**2).astype(np.uint8)

    def project(self, places: np.ndarray) -> np.ndarray:
        """Where the centres of objects at [..., 2] are seen: [views, ..., 2], row then column, from -1 to 1."""
        self._place()
        centres = np.concatenate([places, np.full_like(places[..., :1], CUBE / 2)], -1)
        seen = []
        for view in self._views:
            local = (centres - self._data.cam_xpos[view]) @ self._data.cam_xmat[view].reshape(3, 3)
            half_field = -local[..., 2:] * np.tan(np.radians(self._model.cam_fovy[view] / 2))
            seen.append(local[..., 1::-1] * [-1, 1] / half_field)
        return np.array(seen)

    def _place(self) -> None:
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
