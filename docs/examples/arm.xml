<mujoco>
  <default>
    <joint damping="1" armature="0.05"/>
    <geom type="capsule" size="0.02" contype="0"/>
    <motor gear="5" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <light pos="0 0 2"/>
    <body>
      <joint name="base" axis="0 0 1" range="-90 90"/>
      <joint name="shoulder" axis="0 1 0" range="-70 20"/>
      <geom fromto="0 0 0 0.25 0 0"/>
      <body pos="0.25 0 0">
        <joint name="elbow" axis="0 1 0" range="-10 120"/>
        <geom fromto="0 0 0 0.2 0 0"/>
        <site name="tip" pos="0.2 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="base"/>
    <motor joint="shoulder"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>
